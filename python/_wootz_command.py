"""Starts the native `wootz` command of a wheel. It is outside the package so as not to import NumPy."""

import importlib.util
import os
import signal
import sys


def main() -> None:
    # Where the `cuda` extra puts NVRTC and cuBLASLt. cuDNN is found beside them.
    nvidia = importlib.util.find_spec("nvidia")
    for root in (nvidia and nvidia.submodule_search_locations) or ():
        if os.path.isdir(toolkit := os.path.join(root, "cu13")):
            os.environ.setdefault("CUDA_PATH", toolkit)
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "wootz/wootz"), ["wootz", *sys.argv[1:]])
