"""The deployments of Ray Serve."""

import asyncio
import json
import logging
import os
import subprocess
import threading
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
import ray
from numpy.typing import NDArray
from ray.serve.handle import DeploymentHandle
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from .. import _native
from .._native import Error
from . import _command
from ._language_model import LanguageModel, LocalLanguageModel
from ._tensor_model import LoadedTensorModel, TensorModel
from ._worker import thread_count

MOST_TENSOR_BYTES = 64 << 20
MOST_PROMPT_BYTES = 8 << 20  # As in `wootz serve`.


class ModelReplica:
    def __init__(self, model: TensorModel) -> None:
        self._described, self._model = model, LoadedTensorModel(model)

    def __del__(self) -> None:
        if hasattr(self, "_model"):
            self._model.copy.release()  # Serve calls this, and then kills the process.

    async def run(self, inputs: Mapping[str, Any], entry: str | None = None) -> dict[str, NDArray[Any]]:
        """The outputs for these inputs, both by name."""
        return await asyncio.to_thread(self._model.run, self._described.entry(entry), inputs)

    async def __call__(self, request: Request) -> Response:
        if request.method != "POST":
            return _refusal(405, "this path takes only POST", {"Allow": "POST"})
        if (body := await _body(request, MOST_TENSOR_BYTES)) is None:
            return _refusal(
                413, f"the body is over {MOST_TENSOR_BYTES:,} bytes; send arrays through a handle"
            )
        try:
            text = await asyncio.to_thread(self._answer, body, _path(request).strip("/") or None)
        except Error as error:
            return _refusal(400, str(error))
        return Response(text, media_type="application/json")

    def _answer(self, body: bytes, entry: str | None) -> str:
        if (inputs := _json_object(body)) is None:
            raise Error("the body must be a JSON object, with each input as nested lists under its name")
        outputs = self._model.run(self._described.entry(entry), inputs)
        return json.dumps({name: array.tolist() for name, array in outputs.items()})


@dataclass(frozen=True)
class Forwarded:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Prefix:
    """The router looks for an argument that has a `prompt`."""

    prompt: str


class ServerReplica:
    """Runs `wootz serve` on loopback. That checks and answers every request, as it would for a client."""

    def __init__(self, model: LanguageModel, api_key: str | None, allow_hosts: list[str]) -> None:
        self._files = LocalLanguageModel(model)
        flags = _command.flags(self._files.options | {"port": 0, "threads": thread_count()})
        flags += [f"--allow-host={name}" for name in allow_hosts]
        with _native.TemporaryFolder() as folder:
            link = Path(folder, model.package.path.name)  # The server names the model after its file.
            link.symlink_to(self._files.path)
            # Ray ends a worker's child processes when it dies.
            self._server = subprocess.Popen(
                _command.command_line("serve", link, *flags),
                env=os.environ | ({} if api_key is None else {"WOOTZ_API_KEY": api_key}),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
            self._url = _await_address(self._server.stdout or ())
        self._client: aiohttp.ClientSession | None = None

    def __del__(self) -> None:
        if hasattr(self, "_server"):
            self._server.kill()  # Serve has waited for the requests.
            self._server.wait()
            self._files.release()

    def check_health(self) -> None:
        if (status := self._server.poll()) is not None:
            raise Error(f"wootz serve has ended with the status {status}")

    async def relay(self, *prefix: Prefix, request: Forwarded) -> AsyncIterator[Any]:
        """Yields the status with the headers, and then the body as it comes."""
        self._client = self._client or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout()
        )
        try:
            async with self._client.request(
                request.method, self._url + request.path, headers=request.headers, data=request.body or None
            ) as response:
                hop_by_hop = "connection", "transfer-encoding", "date"
                yield (
                    response.status,
                    {k: v for k, v in response.headers.items() if k.lower() not in hop_by_hop},
                )
                async for chunk in response.content.iter_any():
                    yield chunk
        except aiohttp.ClientError as error:
            raise ConnectionError(str(error)) from None  # That one cannot be pickled.


def _await_address(lines: Iterable[str]) -> str:
    """What else the server prints, now or later, goes to the replica's log."""
    printed: list[str] = []
    for line in lines:
        if line.startswith("serving "):
            threading.Thread(target=_log, args=(printed, lines), daemon=True).start()
            return line.split()[-1]
        printed.append(line)
    raise _command.failure("".join(printed))


def _log(*sources: Iterable[str]) -> None:
    for lines in sources:
        for line in lines:
            logging.getLogger("ray.serve").warning(line.rstrip())


_LOST = "the replica that had this request has gone; try again"
_REPLICA_LOST = ray.exceptions.RayActorError, ConnectionError


class Ingress:
    """Serve's proxy routes a request before it has read the body, so routing by prompt takes this hop."""

    def __init__(self, replicas: DeploymentHandle) -> None:
        self._replicas = replicas.options(stream=True)
        self._tree: Any = None

    async def check_health(self) -> None:
        """The router keeps its prompts in an actor, and hangs without it. A new ingress makes another."""
        if self._tree is None:
            namespace = f"serve::{self._replicas.app_name}::{self._replicas.deployment_name}"
            try:
                self._tree = ray.get_actor("LlmPrefixTreeActor", namespace)
            except ValueError:
                return  # The first request makes it.
        await self._tree.__ray_ready__.remote()

    async def __call__(self, request: Request) -> Response:
        if (body := await _body(request, MOST_PROMPT_BYTES)) is None:
            return _refusal(413, f"the body is over {MOST_PROMPT_BYTES:,} bytes")
        if (path := _path(request)) == "/reload":
            return _refusal(404, "that would reach only one replica; call serve.run with the new package")
        headers = {k: v for k, v in request.headers.items() if k in ("authorization", "host", "origin")}
        # Without a prefix, a request goes by load. An embedder has no cache.
        prompt = _prompt(body) if path.endswith(("/completions", "/responses")) else ""
        forwarded = Forwarded(request.method, quote(path), headers, body)
        reply = self._replicas.relay.remote(*([Prefix(prompt)] if prompt else []), request=forwarded)
        try:
            status, headers = await anext(reply)
            if "event-stream" in headers.get("Content-Type", ""):
                return StreamingResponse(_events(reply), status, headers)
            return Response(b"".join([chunk async for chunk in reply]), status, headers)
        except _REPLICA_LOST:
            return _refusal(503, _LOST, {"Retry-After": "1"})


async def _events(reply: Any) -> AsyncIterator[bytes]:
    unfinished = b""
    try:
        async for chunk in reply:
            # Only whole events pass, so that an error can follow at any time.
            events, end, unfinished = (unfinished + chunk).rpartition(b"\n\n")
            yield events + end
    except _REPLICA_LOST:
        yield b"data: %b\n\n" % json.dumps(_error(503, _LOST)).encode()
    finally:
        reply.cancel()  # If the client has left, the server frees its place.


def _prompt(body: bytes) -> str:
    """The text of a request, in the order in which the model reads it. The server judges all else."""
    fields = _json_object(body) or {}
    pending = [fields.get(name) for name in ("input", "messages", "prompt", "instructions")]
    texts = []
    while pending:
        match pending.pop():
            case str(text):
                texts.append(text)
            case int(token):
                texts.append(f"{token} ")
            case list(items):
                pending += reversed(items)
            case dict(part):
                pending.append(part.get("content") or part.get("text"))
    return "".join(texts).encode(errors="replace").decode()  # Ray cannot send a lone surrogate.


def _path(request: Request) -> str:
    """Within the application's route prefix."""
    path: str = request.scope["path"].removeprefix(request.scope["root_path"])
    return "/" + path.removeprefix("/")


async def _body(request: Request, most_bytes: int) -> bytes | None:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            return None
    return bytes(body)


def _json_object(body: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _error(status: int, message: str) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def _refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse(_error(status, message), status, headers)
