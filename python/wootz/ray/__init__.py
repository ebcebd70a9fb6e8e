"""Runs models on a Ray cluster: over a dataset with Ray Data, and as replicas under Ray Serve.

It needs `pip install 'wootz[ray]'` on every node. See docs/guides/ray.md.
"""

import importlib.util

if importlib.util.find_spec("ray") is None:
    raise ModuleNotFoundError("wootz.ray needs Ray; run pip install 'wootz[ray]'", name="ray")

from ._data import embed, generate, predict
from ._serve import model_app, openai_app

__all__ = ["embed", "generate", "model_app", "openai_app", "predict"]
