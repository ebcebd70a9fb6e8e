"""The server as HTTP's clients meet it: framing, limits, slow clients, signals and who is let in."""

import http.client
import json
import os
import resource
import select
import signal
import socket
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from servers import CHAT, COMPLETIONS, RESPONSES, error_of, events_of, posting, response_on, scripted

ENDLESS = {"prompt": "a", "max_tokens": 30_000}
SHORT = {"prompt": "a", "max_tokens": 3}
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def server():
    with scripted() as result:
        yield result


def text_of(response):
    assert response.status == 200
    return json.loads(response.body if hasattr(response, "body") else response.read())["choices"][0]["text"]


def until_closed(connection):
    with connection, connection.makefile("rb") as file:
        return file.read()


def test_a_connection_is_kept_across_streams_and_errors(server):
    with closing(server.connection()) as connection:
        connection.connect()
        first = connection.sock
        for body, status in [
            (SHORT, 200),
            (SHORT | {"stream": True}, 200),
            ({"prompt": 1}, 400),
            (SHORT, 200),
        ]:
            connection.request("POST", f"{COMPLETIONS}?api-version=1", json.dumps(body))
            response = connection.getresponse()
            assert response.read() and response.status == status
            assert connection.sock is first


def test_pipelined_requests_are_answered_in_order(server):
    first, last = (
        posting(COMPLETIONS, SHORT),
        posting(COMPLETIONS, SHORT | {"max_tokens": 1}, "Connection: close"),
    )
    received = until_closed(server.socket(first + b"\r\n" + HEALTH + last))
    assert received.index(b'"xxx"') < received.index(b'"ok"') < received.index(b'"x"')


def test_a_chunked_body_with_a_byte_order_mark_arrives_a_byte_at_a_time(server):
    body = b"\xef\xbb\xbf" + json.dumps(SHORT).encode()
    head = b"POST /v1/completions HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: Chunked\r\n\r\n"
    with server.socket() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in head + b"2;a=b\r\n%s\r\n%x\r\n%s\r\n0\r\nA: b\r\n\r\n" % (
            body[:2],
            len(body) - 2,
            body[2:],
        ):
            connection.send(bytes([byte]))
            time.sleep(0.001)
        assert text_of(response_on(connection)) == "xxx"


def test_a_client_that_expects_continue_is_told_to(server):
    head, body = posting(COMPLETIONS, SHORT, "Expect: 100-continue").split(b"\r\n\r\n")
    with server.socket(head + b"\r\n\r\n") as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert text_of(response_on(connection)) == "xxx"


def test_http_1_0_gets_a_stream_without_chunks(server):
    request = posting(COMPLETIONS, SHORT | {"stream": True}).replace(b"1.1\r\nHost: localhost", b"1.0")
    body = until_closed(server.socket(request)).split(b"\r\n\r\n")[1]
    assert body.startswith(b"data: {") and body.endswith(b"\n\ndata: [DONE]\n\n")


def test_methods_and_paths(server):
    received = until_closed(server.socket(b"HEAD / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"))
    assert received.endswith(b"Content-Length: %d\r\n\r\n" % len(server.call("/").body))
    assert server.call(CHAT, method="OPTIONS").headers["Allow"] == "POST, OPTIONS"
    assert error_of(server.call(CHAT), 405)
    assert error_of(server.call("/health", "{}"), 405)
    assert "/v1/chat/completions" in error_of(server.call("/chat/completions", "{}"), 404)["message"]


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        (b"Host: localhost\r\nContent-Length: 8388609\r\nExpect: 100-continue\r\n\r\n", 413),
        (b"Host: localhost\r\nTransfer-Encoding: chunked\r\n\r\n800001\r\n", 413),
        (b"Host: localhost\r\nTransfer-Encoding: chunked\r\n\r\n1;" + b"a" * 70_000, 431),
        (b"Host: localhost\r\nCookie: " + b"a" * 70_000 + b"\r\n\r\n", 431),
        (b"Host: localhost\r\n" + b"A: b\r\n" * 6000 + b"\r\n", 431),
        (b"Host: localhost\r\nContent-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
        (b"Host: localhost\r\nTransfer-Encoding: gzip\r\n\r\n", 400),
        (b"Host: localhost\r\nContent-Encoding: gzip\r\n\r\n", 415),
        (b"Host: localhost\r\nContent-Length: -1\r\n\r\n", 400),
        (b"Host: localhost\r\nHost: a.example\r\n\r\n", 400),
        (b"\r\n", 400),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_bad_head_is_refused_without_waiting_for_the_body(server, rest, status):
    with server.socket(b"POST /v1/completions HTTP/1.1\r\n" + rest) as connection:
        error_of(response_on(connection), status)
        assert connection.recv(1) == b""


def test_the_limit_on_the_body_is_exact(server):
    body = json.dumps(SHORT).ljust(8 << 20)
    assert text_of(server.call(COMPLETIONS, body)) == "xxx"
    assert "8 MiB" in error_of(server.call(COMPLETIONS, body + " "), 413)["message"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "LocalHost:1"}, 200),
        ({"Host": "[::1]:8080"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "a.example"}, 403),
        ({"Host": "a.example", "Origin": "http://a.example"}, 403),
        ({"Host": "localhost.a.example"}, 403),
        ({"Host": "127.0.0.1.a.example:80"}, 403),
        ({"Host": "localhost:80@a.example"}, 403),
        ({"Host": "0.0.0.0"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "https://a.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:10"}, 403),
    ],
    ids=str,
)
def test_without_a_key_only_its_own_page_may_use_it(server, headers, status):
    for path, body, method in [
        (COMPLETIONS, SHORT, "POST"),
        ("/metrics", None, "GET"),
        (CHAT, None, "OPTIONS"),
    ]:
        response = server.call(path, body, method, **headers)
        assert response.status == status
        assert "Access-Control-Allow-Origin" not in response.headers


def test_a_key_guards_all_but_the_page_and_health():
    with scripted(key="secret") as server:
        for wrong in [
            "",
            "secret",
            "Basic secret",
            "Bearer ",
            "Bearer secre",
            "Bearer secretsecret",
            "Bearer Secret",
        ]:
            for path, body in [
                (COMPLETIONS, SHORT),
                ("/metrics", None),
                ("/v1/models", None),
                ("//health", None),
            ]:
                assert (
                    error_of(server.call(path, body, Authorization=wrong), 401)["code"] == "invalid_api_key"
                )
        assert server.call("/").status == server.call("/health").status == 200
        elsewhere = {"Host": "b.example", "Origin": "https://a.example"}
        preflight = server.call(COMPLETIONS, method="OPTIONS", **elsewhere)
        assert (
            preflight.status == 200 and "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
        )
        response = server.call(COMPLETIONS, SHORT, Authorization="bearer secret", **elsewhere)
        assert text_of(response) == "xxx" and response.headers["Access-Control-Allow-Origin"] == "*"


def test_nothing_that_a_request_names_is_fetched(server):
    with socket.create_server(("127.0.0.1", 0)) as named:
        url = f"http://127.0.0.1:{named.getsockname()[1]}/a"
        image = {"type": "image_url", "image_url": {"url": url}}
        form = {"type": "json_schema", "json_schema": {"schema": {"$ref": url}}}
        for path, body in [
            (CHAT, {"messages": [{"role": "user", "content": [image]}]}),
            (RESPONSES, {"input": [{"role": "user", "content": [{"type": "input_file", "file_url": url}]}]}),
            (RESPONSES, {"input": "a", "tools": [{"type": "mcp", "server_url": url}]}),
            (COMPLETIONS, SHORT | {"response_format": form}),
        ]:
            error_of(server.call(path, body), 400)
        assert text_of(server.call(COMPLETIONS, SHORT | {"model": url})) == "xxx"
        assert select.select([named], [], [], 0)[0] == []


def test_a_full_queue_is_a_503_and_disconnects_empty_it():
    with scripted(requests=4, step_ms=20) as server:
        with ExitStack() as clients:
            for stream in (False, True, False, True):
                clients.enter_context(server.socket(posting(COMPLETIONS, ENDLESS | {"stream": stream})))
            server.await_metrics(sequences_running=2, sequences_waiting=2)
            refused = server.call(COMPLETIONS, SHORT)
            assert "4 requests" in error_of(refused, 503)["message"] and refused.headers["Retry-After"]
        server.await_metrics(
            requests_open=0, sequences_running=0, sequences_waiting=0, requests_abandoned_total=4
        )
        assert text_of(server.call(COMPLETIONS, SHORT)) == "xxx"


def test_idle_connections_make_way_and_busy_ones_do_not():
    with scripted(connections=3, step_ms=20) as server, ExitStack() as clients:
        served = clients.enter_context(server.socket(HEALTH))
        assert response_on(served).read()
        for made_way in [served, *(clients.enter_context(server.socket()) for _ in range(2))]:
            busy = clients.enter_context(server.socket(posting(COMPLETIONS, ENDLESS | {"stream": True})))
            assert busy.recv(12) == b"HTTP/1.1 200"
            if made_way is not served:
                # Its first request may be on the way. If it were closed, the second piece would fail.
                select.select([made_way], [], [])
                for piece in HEALTH.splitlines(keepends=True):
                    made_way.sendall(piece)
                error_of(response_on(made_way), 503)
            assert made_way.recv(1) == b""
        assert "3 connections" in error_of(server.call("/health"), 503)["message"]


def test_a_soft_limit_on_descriptors_keeps_no_one_out():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    limited = scripted(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard)))
    with limited as server, ExitStack() as clients:
        for _ in range(40):
            client = clients.enter_context(server.socket(HEALTH))
            client.settimeout(30)
            assert client.recv(12) == b"HTTP/1.1 200"


def test_slow_senders_time_out_and_a_slow_model_does_not():
    with scripted(timeout_ms=1000, step_ms=20) as server:
        request = posting(COMPLETIONS, SHORT | {"max_tokens": 75})
        silent, patient = server.socket(), server.socket(request)
        for slow in [server.socket(request[:10]), server.socket(request[:-1])]:
            with slow:
                error_of(response_on(slow), 408)
        assert until_closed(silent) == b""
        assert b"x" * 75 in until_closed(patient)


def test_blank_lines_do_not_put_off_the_timeout():
    with scripted(timeout_ms=300) as server, server.socket() as connection, pytest.raises(ConnectionError):
        for _ in range(600):
            connection.sendall(b"\r\n")
            time.sleep(0.05)


def stalled_reader(server):
    """Its reply would be 40 MB."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", server.port))
    asked = {"messages": [{"role": "user", "content": "a"}], "logprobs": True, "top_logprobs": 20}
    connection.sendall(posting(CHAT, asked | {"stream": True}))
    return connection


def test_readers_that_stall_are_held_back_give_way_and_time_out():
    with scripted(timeout_ms=1500) as server, stalled_reader(server), stalled_reader(server):
        server.await_metrics(sequences_running=2)
        assert text_of(server.call(COMPLETIONS, SHORT)) == "xxx"
        metrics = server.await_metrics(requests_abandoned_total=2, sequences_running=0)
        assert metrics["completion_tokens_total"] < 2**15  # Half of what they asked for.


def test_a_failure_ends_only_its_request_and_logs_no_prompt():
    with scripted(step_ms=2) as server:
        bystander = server.socket(posting(COMPLETIONS, SHORT | {"max_tokens": 100}))
        failing = {"prompt": "private" + server.say("ab", then=[-1])}
        assert error_of(server.call(COMPLETIONS, failing), 500)["message"] == "the script says to fail"
        *chunks, last = events_of(server.call(COMPLETIONS, failing | {"stream": True}).body)
        assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == "ab"
        assert last["error"]["type"] == "server_error"
        error_of(server.call(COMPLETIONS, '{"prompt": "private'), 400)
        with bystander:
            assert text_of(response_on(bystander)) == "x" * 100
        assert server.log() == "the script says to fail\n" * 2
        assert server.metrics()["requests_failed_total"] == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_what_is_running_or_queued(number):
    with scripted(step_ms=5) as server:
        idle = server.socket()
        busy = [server.socket(posting(COMPLETIONS, SHORT | {"max_tokens": 60})) for _ in range(3)]
        server.await_metrics(requests_open=3)
        server.process.send_signal(number)
        assert until_closed(idle) == b""
        with pytest.raises(ConnectionRefusedError):
            server.socket()
        for connection in busy:
            assert b"x" * 60 in until_closed(connection)
        assert server.process.wait(60) == 0


def test_a_second_signal_abandons_them():
    with scripted(step_ms=20) as server:
        idle = server.socket()
        with server.socket(posting(COMPLETIONS, ENDLESS | {"stream": True})) as busy:
            response = response_on(busy)
            server.process.terminate()
            assert until_closed(idle) == b""
            server.process.terminate()
            with pytest.raises(http.client.IncompleteRead):
                response.read()
        assert server.process.wait(60) == 0


# It leads the terminal's session, but leaves it to the test to pass SIGHUP on.
SHELL = """
import signal, subprocess, sys
terminal = open(sys.argv[1])
signal.signal(signal.SIGHUP, lambda *_: None)
signal.signal(signal.SIGTERM, lambda *_: job.terminate())
job = subprocess.Popen(sys.argv[2:])
sys.exit(job.wait())
"""


@contextmanager
def in_terminal(*prefix):
    """Gives a server, a function that sends it SIGHUP, and one that closes its terminal."""
    master, slave = os.openpty()
    with open(master, "rb") as window, open(slave, "rb"):
        launcher = [sys.executable, "-c", SHELL, os.ttyname(slave), *prefix]
        with scripted(step_ms=5, launcher=launcher, stdin=slave, start_new_session=True) as server:
            (job,) = psutil.Process(server.process.pid).children()
            try:
                yield server, lambda: job.send_signal(signal.SIGHUP), window.close
            finally:
                with suppress(psutil.NoSuchProcess):
                    job.terminate()
                server.process.wait(60)


@pytest.mark.parametrize("signal_comes_first", [True, False])
def test_closing_the_terminal_stops_it_as_a_signal_does(signal_comes_first):
    with in_terminal() as (server, send_sighup, close_terminal):
        busy = server.socket(posting(COMPLETIONS, SHORT | {"max_tokens": 60}))
        server.await_metrics(requests_open=1)
        if signal_comes_first:
            send_sighup()
            server.await_metrics(reloads_total=1)
            close_terminal()
        else:
            close_terminal()
            assert server.call("/health").status == 200
            send_sighup()
        assert b"x" * 60 in until_closed(busy)
        assert server.process.wait(60) == 0


@pytest.mark.parametrize("is_under_nohup", [True, False], ids=["nohup", "disown"])
def test_a_server_that_is_to_outlive_its_terminal_still_reloads(is_under_nohup):
    with in_terminal(*["nohup"] * is_under_nohup) as (server, send_sighup, close_terminal):
        close_terminal()
        assert server.call("/health").status == 200
        time.sleep(0 if is_under_nohup else 2.1)  # Any sooner, and it would count as the shell's.
        send_sighup()
        server.await_metrics(reloads_total=1)


def test_the_memory_of_large_requests_is_given_back():
    parts = [{"type": "text", "text": "a"}] * 100_000  # Once parsed, they take about 90 MiB.
    with scripted() as server:
        before = server.resident_mib()
        for _ in range(4):
            error_of(server.call(CHAT, {"messages": [{"role": "user", "content": parts}]}), 400)
        assert server.resident_mib() - before < 90


def test_an_idle_server_sleeps(server):
    def wakeups_and_ticks():
        tasks = list(Path(f"/proc/{server.process.pid}/task").iterdir())
        switches = [
            line for task in tasks for line in (task / "status").read_text().splitlines() if "ctxt" in line
        ]
        return switches, [(task / "stat").read_text().split()[13:15] for task in tasks]

    assert text_of(server.call(COMPLETIONS, SHORT)) == "xxx"
    for _ in range(50):
        before = wakeups_and_ticks()
        time.sleep(0.2)
        if wakeups_and_ticks() == before:
            return
    pytest.fail("its threads keep running")


def test_metrics_count_what_was_served():
    with scripted() as server:
        server.call(COMPLETIONS, SHORT)
        server.call(COMPLETIONS, {})
        metrics = server.await_metrics(completion_tokens_total=3, prompt_tokens_total=2, requests_open=0)
        assert metrics["http_responses_total:400"] == 1
        assert metrics["first_token_seconds_count"] == metrics["request_seconds_bucket:+Inf"] == 1
        assert 0 < metrics["first_token_seconds_sum"] <= metrics["request_seconds_sum"]
