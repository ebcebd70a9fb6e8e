"""Starts servers on a free port of this machine, and talks to them."""

import http.client
import json
import re
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from gguf import TokenType
from prometheus_client.parser import text_string_to_metric_families

import wootz
from bench.llm.files import Contents, made_up_tokenizer

BUILD = Path(wootz.__file__).parents[2]
COMMAND = BUILD / "bin/wootz"
CHAT, COMPLETIONS, RESPONSES = "/v1/chat/completions", "/v1/completions", "/v1/responses"
FIRST_BYTE = 3
PLAIN_TEMPLATE = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}[assistant]"


class Server:
    def __init__(self, process, errors):
        self.process, self._errors = process, errors
        self.greeting = process.stdout.readline()
        assert self.greeting, self.log()
        self.port = int(self.greeting.rsplit(":", 1)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def log(self):
        return Path(self._errors.name).read_text()

    def resident_mib(self):
        return (
            int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024
        )

    def client(self, api_key="none"):
        """OpenAI's own, which here refuses any response that does not fit its types."""
        import openai

        return openai.OpenAI(
            base_url=f"{self.url}/v1",
            api_key=api_key,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False, timeout=120),
            _strict_response_validation=True,
        )

    def connection(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def socket(self, sent=b""):
        result = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        result.sendall(sent)
        return result

    def call(self, path, body=None, method=None, **headers):
        """The response, with its `body` read."""
        if isinstance(body, dict):
            body = json.dumps(body)
        with closing(self.connection()) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
            return response

    def metrics(self):
        families = text_string_to_metric_families(self.call("/metrics").body.decode())
        return {
            ":".join([sample.name.removeprefix("wootz_"), *sample.labels.values()]): sample.value
            for family in families
            for sample in family.samples
        }

    def await_metrics(self, **wanted):
        deadline = time.monotonic() + 60
        while not wanted.items() <= (metrics := self.metrics()).items():
            assert time.monotonic() < deadline, metrics
            time.sleep(0.01)
        return metrics


def lenient(client):
    """For a stream of completions: its type wants a finish reason in each chunk, which OpenAI's lack too."""
    return client.copy(_extra_kwargs={"_strict_response_validation": False})


@contextmanager
def running(*command, kind=Server, **options):
    """It must end well when it is asked to."""
    with tempfile.NamedTemporaryFile() as errors:
        arguments = list(map(str, command))
        with subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=errors, text=True, **options
        ) as process:
            try:
                server = kind(process, errors)
                yield server
                process.terminate()
                assert process.wait(120) == 0, server.log()
                assert process.stdout.read() == ""
            finally:
                process.kill()


def serving(model, *arguments, command=COMMAND, **options):
    return running(command, "serve", model, "--port", 0, *arguments, **options)


class ScriptedServer(Server):
    def say(self, text, then=()):
        """What a prompt must hold for the model to write this."""
        specials = {text: FIRST_BYTE + 256 + i for i, text in enumerate(self.specials)}
        tokens = []
        for piece in re.split(f"({'|'.join(map(re.escape, specials))})", text) if specials else [text]:
            tokens += (
                [specials[piece]] if piece in specials else [FIRST_BYTE + byte for byte in piece.encode()]
            )
        return f"(({','.join(map(str, [*tokens, *then]))}))"

    def asking(self, text, then=()):
        return [{"role": "user", "content": self.say(text, then)}]

    def prompt(self):
        """The latest that the model was given."""
        return Path(f"{self.process.args[1]}.prompt").read_text().replace("▁", " ")


@contextmanager
def scripted(
    template=PLAIN_TEMPLATE,
    specials=(),
    timeout_ms=120_000,
    requests=64,
    connections=128,
    step_ms=0,
    key=None,
    launcher=(),
    **options,
):
    """See tests/tools/serve/scripted_server.cpp. Two sequences run at once."""
    keys = made_up_tokenizer(FIRST_BYTE + 256 + len(specials))
    keys["tokenizer.ggml.tokens"][FIRST_BYTE + 256 :] = specials
    keys["tokenizer.ggml.token_type"][FIRST_BYTE + 256 :] = [TokenType.CONTROL.value] * len(specials)
    keys |= {"tokenizer.chat_template": template, "tokenizer.ggml.add_space_prefix": False}
    with tempfile.TemporaryDirectory() as folder:
        path = Contents("llama", {}, keys, {}).write(Path(folder) / "vocabulary.gguf")
        limits = timeout_ms, requests, connections, step_ms, *([key] if key else [])
        with running(
            *launcher, BUILD / "tests/scripted_server", path, *limits, kind=ScriptedServer, **options
        ) as server:
            server.specials = specials
            yield server


def posting(path, body, *headers):
    """The bytes of a request."""
    data = json.dumps(body).encode()
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {len(data)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + data


def response_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def events_of(body):
    return [json.loads(data) for data in re.findall(rb"^data: (\{.*)$", body, re.MULTILINE)]


def error_of(response, status):
    """It must have OpenAI's shape."""
    body = response.body if hasattr(response, "body") else response.read()
    assert response.status == status, body
    assert response.headers["Content-Type"] == "application/json"
    error = json.loads(body)["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    assert error["type"] == ("server_error" if status >= 500 else "invalid_request_error")
    return error
