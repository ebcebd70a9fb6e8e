"""The process of a contestant in Python: python -m bench.interfaces.driver FILE

The file holds a pickled Open. Each line of standard input is a request, and is answered by the seconds of a
call. driver.cpp does the same for C and C++.
"""

import json
import os
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

# The arguments of a call, as JSON. A turn adds "least_seconds", and "output" for the file of the result.
Request = dict[str, Any]
Call = Callable[[], Any]  # Gives texts or numbers.
Prepare = Callable[[Request], Call]
Open = Callable[[], Prepare]


def encode(result: Any) -> bytes:
    """Texts as JSON, and numbers as float32."""
    if isinstance(result, list) and isinstance(result[0], str):
        return json.dumps(result).encode()
    return np.asarray(result, np.float32).tobytes()


def take_turn(call: Call, least_seconds: float) -> tuple[float, bytes]:
    """With 0, one call is timed. Otherwise one warms up, and the median of those that follow counts."""
    if least_seconds:
        call()
    seconds: list[float] = []
    end = time.perf_counter() + least_seconds
    while not seconds or time.perf_counter() < end:
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return median(seconds), encode(result)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Some peers print.
    prepare: Prepare = pickle.loads(Path(sys.argv[1]).read_bytes())()
    for request in map(json.loads, sys.stdin):
        seconds, result = take_turn(prepare(request), request["least_seconds"])
        Path(request["output"]).write_bytes(result)
        print(seconds, file=answers, flush=True)


if __name__ == "__main__":
    main()
