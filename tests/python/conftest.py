import os
import signal

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# PyTorch's idle threads would otherwise spin on the cores of the other workers.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
