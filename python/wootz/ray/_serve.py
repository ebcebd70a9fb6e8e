"""Builds applications for Ray Serve."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from .._native import Error
from .._options import AllLLMOptions, DeviceOptions
from ._language_model import LanguageModel, PathLike
from ._package import existing_package
from ._tensor_model import TensorModel

if TYPE_CHECKING:
    from ray.serve import Application
    from ray.serve.config import RequestRouterConfig

# Its public name, in ray.serve.llm, cannot be imported without vLLM.
_ROUTER = (
    "ray.llm._internal.serve.routing_policies.prefix_aware.prefix_aware_router.PrefixCacheAffinityRouter"
)


def model_app(
    package: PathLike, *, load_options: DeviceOptions | None = None, **ray_options: Any
) -> Application:
    """Replicas of a package. They take JSON by POST, or arrays through a handle's method `run`.

    Args:
        package: It must stay as it is for as long as replicas may start.
        load_options: As for wootz.load.
        ray_options: For serve.deployment, such as num_replicas, autoscaling_config and ray_actor_options.
    """
    from ray import serve

    from ._replicas import ModelReplica

    model = TensorModel(existing_package(package) or _refuse_to_compile(package), load_options)
    return serve.deployment(ModelReplica, **{"name": "Model", **ray_options}).bind(model)


def openai_app(
    package: PathLike,
    *,
    api_key: str | None = None,
    allow_hosts: Sequence[str] = (),
    max_imbalance: int = 4,
    load_options: AllLLMOptions | None = None,
    ingress_options: Mapping[str, Any] | None = None,
    **ray_options: Any,
) -> Application:
    """Replicas of `wootz serve`, behind an ingress that sends prompts with the same start to the same one.

    Args:
        package: A language model's. It must stay as it is for as long as replicas may start.
        api_key: The key that clients must give. By default WOOTZ_API_KEY of this process, if that is set.
        allow_hosts: Without a key, the names beside localhost that clients may call the server by.
        max_imbalance: While one replica has more than this many requests above another, requests go by load.
        load_options: As for wootz.LLM.
        ingress_options: For the ingress's serve.deployment, such as num_replicas.
        ray_options: For the model's, such as num_replicas, autoscaling_config and ray_actor_options.
    """
    from ray import serve

    from ._replicas import Ingress, ServerReplica

    if isinstance(allow_hosts, str):
        raise TypeError("allow_hosts takes a list of names, not a str")
    model = LanguageModel(package, load_options, _refuse_to_compile)
    defaults = {
        "name": "LanguageModel",
        # More would wait in that replica, when another might take them sooner.
        "max_ongoing_requests": model.options.get("max_sequences") or 32,
        "health_check_period_s": 1,
        "request_router_config": _prefix_router(max_imbalance),
    }
    key = os.environ.get("WOOTZ_API_KEY") if api_key is None else api_key
    replicas = serve.deployment(ServerReplica, **defaults | ray_options).bind(model, key, list(allow_hosts))
    defaults = {
        "name": "OpenAI",
        "max_ongoing_requests": 1024,
        "health_check_period_s": 1,
        "ray_actor_options": {"num_cpus": 0},
    }
    return serve.deployment(Ingress, **{**defaults, **(ingress_options or {})}).bind(replicas)


def _prefix_router(max_imbalance: int) -> RequestRouterConfig:
    from ray.serve.config import RequestRouterConfig

    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    try:
        # By its own defaults it ignores the load, and never forgets a prompt.
        settings = {"imbalanced_threshold": max_imbalance, "do_eviction": True}
        return RequestRouterConfig(request_router_class=_ROUTER, request_router_kwargs=settings)
    finally:
        root.handlers = handlers  # Importing it replaces the program's.
        root.setLevel(level)


def _refuse_to_compile(path: PathLike, options: object = None) -> NoReturn:
    raise Error(
        f"there is no package '{os.fspath(path)}', and replicas need one that outlasts this process; "
        "make it with `wootz compile` or Model.save"
    )
