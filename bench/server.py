"""Starts an HTTP server on this machine, and talks to it."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse
from tempfile import TemporaryFile
from typing import Any

from bench.measure import BenchmarkError

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 600


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def asking(port: int, path: str, body: object = None) -> Iterator[HTTPResponse]:
    """A POST of the body as JSON, or without one a GET."""
    with closing(HTTPConnection(HOST, port, timeout=TIMEOUT_SECONDS)) as connection:
        if body is None:
            connection.request("GET", path)
        else:
            connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise BenchmarkError(f"the server answered {response.status}: {response.read().decode()}")
        yield response


def ask(port: int, path: str, body: object = None) -> Any:
    with asking(port, path, body) as response:
        return json.load(response)


def is_healthy(port: int) -> bool:
    try:
        with asking(port, "/health"):
            return True
    except (ConnectionError, BenchmarkError):
        return False


@contextmanager
def serving(words: list[str], environment: Mapping[str, str] | None = None) -> Iterator[tuple[int, int]]:
    """Gives the port and the process's id, once the server is ready."""
    port, deadline = free_port(), time.monotonic() + TIMEOUT_SECONDS
    words = [*words, "--host", HOST, "--port", str(port)]
    with (
        TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(words, stdout=log, stderr=log, env=environment) as server,
    ):
        try:
            while not is_healthy(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise BenchmarkError(f"{words[0]} did not start:\n{log.read()[-2000:]}")
                time.sleep(0.005)
            yield port, server.pid
        finally:
            server.kill()
