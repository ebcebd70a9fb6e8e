"""The wootz command on language models. Expected values come from transformers."""

import contextlib
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
import tty

import numpy as np
import pytest
import talker
import torch
from installed import DIGITS
from talker import BOS, CONTEXT, START, continuation, reply, spelled
from test_cli import COMMAND, wootz
from tiny_llms import expected_logits

GREEDY = ("-n", "12", "--temperature", "0")
AS_PACKAGED = ("--context", str(CONTEXT), "--cache-dtype", "float32")
NO_COMPILER = {"PATH": "", "WOOTZ_CXX": "/absent", "WOOTZ_CACHE_DIR": "/absent"}


def written(*arguments, input=b"", environment=None, warning=b""):
    """Unlike text mode, this leaves a carriage return as it is."""
    result = subprocess.run(
        [COMMAND, *arguments], input=input, env=environment, capture_output=True, timeout=300, check=False
    )
    assert (result.returncode, result.stderr) == (0, warning)
    return result.stdout.decode()


@contextlib.contextmanager
def started(*arguments, **options):
    with subprocess.Popen([COMMAND, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_generate_takes_an_argument_a_file_or_standard_input(tmp_path):
    expected = continuation("a\nb\ufffd", 12) + "\n"
    assert written("generate", talker.gguf(), "-p", "a\nb\ufffd", *GREEDY, *AS_PACKAGED) == expected
    untidy = "\ufeffa\r\nb\ufffd\r\n".encode()
    (tmp_path / "prompt").write_bytes(untidy)
    command = ["generate", talker.package(), *GREEDY]
    assert written(*command, "-f", tmp_path / "prompt", "--draft", talker.package()) == expected
    assert written(*command, input=untidy, environment=NO_COMPILER) == expected


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["tokenize"], "standard input"),
        (["generate", "-f", "latin1"], "latin1"),
        (["perplexity", "-p", b"\ncaf\xe9"], "the text of -p"),
        (["chat", "--system", b"\ncaf\xe9"], "the text of --system"),
        (["chat"], "standard input"),
    ],
)
def test_text_that_is_not_utf8_is_refused_wherever_it_comes_from(arguments, name, tmp_path):
    (tmp_path / "latin1").write_bytes(b"\ncaf\xe9")
    command = [COMMAND, *arguments, talker.package()]
    result = subprocess.run(command, input=b"\ncaf\xe9", cwd=tmp_path, capture_output=True, check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    assert rf"{name} is not valid UTF-8: it has \xe9 at line 2, column 4" in result.stderr.decode()


def test_generate_says_when_the_context_is_full():
    command = [COMMAND, "generate", talker.package(), "-p", "abcd", "-c", "8", "--temperature", "0"]
    result = subprocess.run(command, capture_output=True, check=True)
    assert result.stdout.decode() == continuation("abcd", 4) + "\n"
    assert b"the context is full" in result.stderr


def test_a_context_beyond_the_trained_one_is_told_to_whoever_asks_for_it(tmp_path):
    contents, package = talker.contents(), tmp_path / "short.wootz"
    contents.keys["context_length"] = 100
    source = contents.write(tmp_path / "short.gguf")
    warning = b"wootz: the context has %d tokens, but the model was trained for 100; "
    warning += b"expect worse text beyond that\n"
    written("compile", source, "-o", package, "--target", "native", *AS_PACKAGED, warning=warning % CONTEXT)
    command = ["generate", package, "-p", "a", *GREEDY]
    assert written(*command, "-c", "101", warning=warning % 101) == continuation("a", 12) + "\n"
    written(*command, "-c", "100")
    written(*command)


def test_compile_tells_of_a_tokenizer_that_is_not_supported(tmp_path):
    contents, package = talker.contents(), tmp_path / "model.wootz"
    contents.tokenizer |= {"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "abacus"}
    source = contents.write(tmp_path / "model.gguf")
    command = [COMMAND, "compile", source, "-o", package, "--target", "native", *AS_PACKAGED]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "token ids and no text: the pre-tokenizer 'abacus' is not supported" in result.stderr
    assert package.exists()


def test_a_package_keeps_the_sampling_keys_and_the_ends_of_its_file(tmp_path):
    tokens = talker.greedy_tokens([BOS, *spelled("Once upon")], 12)
    last = max(set(tokens), key=tokens.index)
    contents, package = talker.contents(), tmp_path / "model.wootz"
    contents.tokenizer |= {"general.sampling.top_k": 1, "tokenizer.ggml.fim_sep_token_id": last}
    written(
        "compile", contents.write(tmp_path / "model.gguf"), "-o", package, "--target", "native", *AS_PACKAGED
    )
    command = ["generate", package, "-p", "Once upon", "-n", "12", "--seed", "1", "--temperature", "5"]
    expected = talker.text_of(tokens[: tokens.index(last)]) + "\n"
    assert written(*command) == expected != written(*command, "--top-k", "40")


def test_a_normaliser_that_is_not_supported_is_refused_by_name(tmp_path):
    contents = talker.contents()
    contents.tokenizer["tokenizer.ggml.normalizer.lowercase"] = True
    path = contents.write(tmp_path / "model.gguf")
    assert "'tokenizer.ggml.normalizer.lowercase'" in wootz("tokenize", path, "-p", "A", status=1)


def test_a_model_cannot_command_the_terminal():
    command = ["generate", talker.package(), "-p", "a", "-n", "300", "--seed", "1"]
    command += ["--temperature", "100", "--top-k", "0", "--top-p", "1", "--min-p", "0"]
    controls = {chr(code) for code in range(32)} - {"\n", "\t"}
    raw = written(*command)
    assert controls & set(raw)
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    shown = b""
    with (
        started(*command, stdout=theirs),
        contextlib.suppress(OSError),
    ):  # Linux's way of saying it is closed.
        os.close(theirs)
        while data := os.read(ours, 4096):
            shown += data
    os.close(ours)
    assert not controls & set(shown.decode())
    assert all(f"\\x{ord(control):02x}" in shown.decode() for control in controls & set(raw))


def test_chat_remembers_its_turns():
    turns = [("system", "Be brief."), ("user", "Hello")]
    first = reply(12, *turns)
    second = reply(12, *turns, ("assistant", first), ("user", "Why?"))
    command = ["chat", talker.package(), "--system", "Be brief.", *GREEDY]
    for lines in (b"Hello\r\n\nWhy?", b"Hello\rWhy?\r", b" \nHello\nWhy?\n \t\n\n"):
        assert written(*command, input=lines) == f"{first}\n{second}\n"
    assert written(*command, "-p", "Hello") == f"{first}\n"


def test_a_message_whose_content_is_misspelled_is_refused(tmp_path):
    path = tmp_path / "messages.json"
    path.write_text(
        json.dumps([{"role": "system", "content": "Be brief."}, {"role": "user", "text": "Hello"}])
    )
    assert 'message 2 has no "content"' in wootz(
        "chat", talker.package(), "--messages", path, *GREEDY, status=1
    )


def test_chat_takes_a_conversation_with_tools_and_variables(tmp_path):
    files = {
        "--messages": json.dumps([{"role": "assistant", "content": "Once"}]),
        "--tools": json.dumps([{"name": "f"}]),
        "--template-file": "{{ tools[0].name }}{{ mood }}{{ messages[0].content }}<|im_end|>",
    }
    command = ["chat", talker.package(), "--variables", '{"mood": "!"}', "--map", *GREEDY]
    for option, text in files.items():
        (tmp_path / option).write_text(text)
        command += [option, tmp_path / option]
    assert written(*command, "--print-prompt") == "f!Once<|im_end|>"
    assert written(*command, "--continue", "--tool-choice", "none") == continuation("f!Once", 12) + "\n"


def test_ctrl_c_ends_a_reply_and_then_the_chat():
    ours, theirs = pty.openpty()
    command = ["chat", talker.package(), "--system", "a" * 120_000]
    with started(*command, stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as chat:
        assert chat.stderr.read(2) == b"> "
        os.write(ours, b"Hello\n")
        time.sleep(1)  # For it to begin on the prompt.
        chat.send_signal(signal.SIGINT)
        assert chat.stderr.read(2) == b"> "
        chat.send_signal(signal.SIGINT)
        assert chat.wait() == -signal.SIGINT and chat.stdout.read() == b"\n"
    os.close(ours)
    os.close(theirs)


def test_a_message_cancelled_before_its_reply_leaves_the_conversation():
    ours, theirs = pty.openpty()
    command = ["chat", talker.package(), "--system", "a" * 120_000, "-c", "121000"]
    with started(*command, stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as chat:

        def length_of_conversation():
            assert chat.stderr.read(2) == b"> "
            os.write(ours, b"b" * 2000 + b"\n")
            return re.search(rb"the prompt has (\d+) tokens", chat.stderr.readline())[1]

        try:
            before = length_of_conversation()
            assert chat.stderr.read(2) == b"> "
            os.write(ours, b"Hello\n")
            time.sleep(1)  # For it to begin on the prompt.
            chat.send_signal(signal.SIGINT)
            assert length_of_conversation() == before
        finally:
            chat.kill()
    os.close(ours)
    os.close(theirs)


class Terminal:
    """`wootz chat` as a person has it, with a template that makes an error of each message, to show it."""

    def __init__(self, stack, folder, *arguments):
        (folder / "echo").write_text("{{ raise_exception('got ' + messages[-1].content | tojson) }}")
        self.ours, self.theirs = pty.openpty()
        stack.callback(os.close, self.ours)
        stack.callback(os.close, self.theirs)
        self.modes = termios.tcgetattr(self.theirs)
        command = ["chat", talker.package(), "--template-file", folder / "echo", *arguments]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        environment = {"TERM": "xterm", "LC_ALL": "C", "HOME": str(folder)}
        self.process = stack.enter_context(started(*command, env=environment, **streams))
        self.shown = b""
        self.wait_for(rb"> ")

    def wait_for(self, pattern):
        while not (match := re.search(pattern, self.shown, re.S)):
            assert select.select([self.ours], [], [], 60)[0], self.shown
            self.shown += os.read(self.ours, 65536)
        self.shown = self.shown[match.end() :]
        return match

    def error_after(self, keys):
        os.write(self.ours, keys)
        return self.wait_for(rb"wootz: error: ([^\r]*)\r\n.*?> ")[1].decode()

    def message_of(self, keys):
        shown = self.error_after(keys).partition("got ")[2].replace("\\x5c", "\\")
        return json.JSONDecoder().raw_decode(shown)[0]

    def status_after(self, keys):
        os.write(self.ours, keys)
        status = self.process.wait(60)
        assert termios.tcgetattr(self.theirs) == self.modes
        return status


def test_chat_edits_lines_on_a_terminal(tmp_path):
    left, up = "\x1b[D", "\x1b[A"
    with contextlib.ExitStack() as stack:
        chat = Terminal(stack, tmp_path)
        assert chat.message_of(f"é山😀\x7f川{left}{left}-\r".encode()) == "é-山川"
        assert chat.message_of(f"{up}!\r".encode()) == "é-山川!"
        os.write(chat.ours, b"dropped\x03")
        chat.wait_for(rb"\^C.*> ")
        assert chat.message_of(b"<\x1b[200~a\r\tb\r\x1b[201~>\r") == "<a\n\tb\n>"
        assert "not valid UTF-8" in chat.error_after(b"caf\xe9\r")
        assert chat.status_after(b"\x04") == 0
        assert Terminal(stack, tmp_path).status_after(b"\x03") == -signal.SIGINT
    assert [path.name for path in tmp_path.iterdir()] == ["echo"]


def test_chat_keeps_a_history_in_the_file_that_is_named_and_in_no_other_kind(tmp_path):
    history = tmp_path / "history"
    with contextlib.ExitStack() as stack:
        first, second = (Terminal(stack, tmp_path, "--history", history) for _ in range(2))
        first.message_of("\x1b[200~é a\rb\x1b[201~\r".encode())
        second.message_of(b"later\r")
        assert Terminal(stack, tmp_path, "--history", history).message_of(b"\x1b[A\x1b[A\r") == "é a\nb"
        assert history.stat().st_mode & 0o077 == 0
        history.write_text("A diary\n")
        assert first.message_of(b"kept\r") == "kept" and history.read_text() == "A diary\n"


def test_replies_as_json_lines_and_their_usage():
    (x,), (y,) = spelled("x"), spelled("y")
    command = ["generate", talker.package(), "-p", "a", "-n", "4", "--temperature", "0"]
    command += ["--logit-bias", f"{x}=1250", "--logit-bias", f"{y}=1000"]
    result = subprocess.run(
        [COMMAND, *command, "--presence-penalty", "500", "--usage"], capture_output=True, check=True
    )
    assert result.stdout == b"xyxx\n"
    assert re.fullmatch(rb"wootz: 2 prompt tokens .* 4 new tokens at .*: length\n", result.stderr)
    lines = written(*command, "--frequency-penalty", "100", "--replies", "2", "--logprobs", "1").splitlines()
    assert len(lines) == 2
    for choice, line in enumerate(map(json.loads, lines)):
        assert (line["choice"], line["message"]["content"], line["finish_reason"]) == (
            choice,
            "xxxy",
            "length",
        )
        assert line["usage"]["completion_tokens"] == 4
        assert [token["token"] for token in line["logprobs"]] == [x, x, x, y]
        assert [line["logprobs"][0]["top"][0]["token"]] == talker.greedy_tokens([BOS, *spelled("a")], 1)


def test_a_form_is_given_as_text_or_in_a_file(tmp_path):
    command = ["generate", talker.package(), "-p", "a"]
    for option, text in {
        "--json-schema": '{\n"const": 7\n}\n',
        "--grammar": 'root ::= x\nx ::= "7"\n',
    }.items():
        (tmp_path / "form").write_text(text, "utf-8-sig", newline="\r\n")
        assert written(*command, option, text) == written(*command, option, tmp_path / "form") == "7\n"
    assert written(*command, "--regex", "7") == "7\n"


@pytest.mark.parametrize("option", ["--tools", "--template-file", "--json-schema", "--grammar"])
def test_an_empty_file_does_not_turn_its_option_off(tmp_path, option):
    (tmp_path / "empty").touch()
    command = [COMMAND, "chat", talker.package(), "-p", "a", "-n", "1", option, tmp_path / "empty"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and f"the file of {option}, is empty" in result.stderr


def test_an_error_within_a_reply_has_its_own_line():
    command = [COMMAND, "generate", talker.package(), "-p", "a", "--regex", "xy"]
    command += [f"--logit-bias={token}=-inf" for token in spelled("y")]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    assert result.returncode == 1 and re.match("x\nwootz: error: .*a logit bias bans", result.stdout)


def test_chat_prints_a_tool_call_and_takes_the_next_line_as_its_result(tmp_path):
    (tmp_path / "tools").write_text(json.dumps(talker.TOOLS))
    ending = "{% if messages[-1].content == '49' %}{{ raise_exception(messages[-1] | tojson) }}{% endif %}"
    (tmp_path / "template").write_text(talker.TOOL_TEMPLATE + ending)
    script = talker.script("xy</think>")
    command = [
        COMMAND,
        "chat",
        talker.package(),
        "--tools",
        "tools",
        "--template-file",
        "template",
        "--tool-choice",
        "g",
    ]
    command += ["--temperature", "0", "--frequency-penalty", str(script["frequency_penalty"])]
    command += [f"--logit-bias={token}={bias}" for token, bias in script["logit_bias"].items()]
    result = subprocess.run(
        command, input="Hello\n49\n", cwd=tmp_path, capture_output=True, text=True, check=False
    )
    call = json.loads(result.stdout)
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("g", {"n": 7})
    answer = {"role": "tool", "content": "49", "tool_call_id": call["id"], "name": "g"}
    assert result.stderr.startswith("xy\n") and json.dumps(answer) in result.stderr


def test_chat_reads_lines_of_utf16_and_utf32():
    def replies(encoding):
        command = ["chat", talker.package(), "-n", "5", "--temperature", "0"]
        with started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chat:
            output, _ = chat.communicate("\ufeffHi\r\nYo\r\n".encode(encoding))
        assert chat.returncode == 0
        return output

    assert replies("utf-16-le") == replies("utf-32-be") == replies("utf-8")


def test_tokenize():
    assert wootz("tokenize", talker.gguf(), "-p", "a\n") == "1       '<s>'\n100     'a'\n13      '\\x0a'\n"
    text = "a<|im_start|>"
    assert json.loads(wootz("tokenize", talker.package(), "--json", input=text)) == [BOS, *spelled(text)]
    options = ["--json", "--no-add-special", "--parse-special"]
    assert json.loads(wootz("tokenize", talker.gguf(), "-p", text, *options)) == [100, START]


def test_perplexity_scores_the_second_half_of_each_whole_chunk():
    text = "".join(np.random.default_rng(0).choice(list("abcdefgh"), 700))
    chunks = np.reshape([BOS, *spelled(text)][:600], (3, 200))
    chunks[:, 0] = BOS
    logits = np.concatenate([expected_logits(talker.model(), chunk.tolist())[100:-1] for chunk in chunks])
    nats = torch.nn.functional.cross_entropy(
        torch.tensor(logits).double(), torch.tensor(chunks[:, 101:].flatten()), reduction="none"
    )
    command = ["perplexity", talker.package(), "-p", text, "-c", 200]
    assert json.loads(wootz(*command, "--json")) == {
        "perplexity": pytest.approx(nats.mean().exp().item(), rel=1e-4),
        "standard_error": pytest.approx((nats.mean().exp() * nats.std()).item() / 297**0.5, rel=1e-3),
        "tokens": 297,
        "chunks": 3,
        "context": 200,
    }
    assert wootz(*command, "--chunks", 1).endswith("over 99 tokens in 1 chunks of 200\n")


def test_bench():
    result = json.loads(wootz("bench", talker.gguf(), "-p", 300, "-n", 4, "-d", 9, "--json", *AS_PACKAGED))
    assert (result["prefill_tokens"], result["decode_tokens"], result["depth"]) == (300, 4, 9)
    assert result["prefill_tokens_per_s"] > 0 and result["decode_tokens_per_s"] > 0
    assert result["peak_resident_bytes"] > talker.gguf().stat().st_size
    text = wootz("bench", talker.package(), "-p", 0, "-n", 2, "--sequences", 3)
    assert text.startswith("decode ") and "over 3 sequences of 2 tokens" in text
    assert (
        json.loads(wootz("bench", talker.package(), "--entry", "decode", "--runs", 1, "--json"))["runs"] == 1
    )


def test_the_other_commands_take_a_gguf_file():
    described = json.loads(wootz("inspect", talker.package(), "--json", "--verify"))
    assert [entry["name"] for entry in described["entries"]] == [
        "decode",
        "prefill",
        "score",
        "decode_greedy",
        "step",
        "candidates",
    ]
    assert [attachment["name"] for attachment in described["attachments"]] == [
        "llm.metadata",
        "llm.cache_limits",
    ]
    assert talker.package().stat().st_size < described["state_bytes"] / 10
    assert "blk.1.attn_q" in wootz("opt", talker.gguf())
    assert "blk.1" in wootz("profile", talker.gguf(), "--entry", "decode", "--runs", 1, "--all")
    wootz("check", talker.gguf(), "--entry", "score", "--shape", "tokens=1")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("generate PACKAGE -p abcdefgh -c 8", 1, "the prompt has 9 tokens, but the context holds 8"),
        ("generate PACKAGE -f absent.txt", 1, "absent.txt"),
        ("generate PACKAGE -p a -f b", 2, "excludes"),
        ("generate PACKAGE -p a --top-p 2", 2, "--top-p"),
        ("generate PACKAGE -p a -n -1", 2, "--max-tokens"),
        ("generate EXPORT -p a", 1, "is not a language model"),
        ("generate POINTER -p a", 1, "is a Git LFS pointer"),
        ("chat PACKAGE -p a --thinking", 1, "cannot turn thinking on"),
        ("perplexity PACKAGE -p abc", 1, "the text has 4 tokens, and one chunk takes 512"),
        ("bench PACKAGE -c 100", 1, "needs a context of 512 tokens"),
        ("bench PACKAGE -c 512 --cache-tokens 512 --sequences 2", 1, "cannot hold all the sequences"),
        ("generate PACKAGE -p a --logit-bias 5", 2, "TOKEN=NUMBER"),
        ("generate PACKAGE -p a --json --regex a", 2, "excludes"),
        ("generate PACKAGE -p a --grammar absent.gbnf", 1, "absent.gbnf"),
        ("generate PACKAGE -p a --draft EXPORT", 1, "is not a language model"),
        ("bench PACKAGE --seconds 2", 2, "need an --entry"),
        ("generate PACKAGE -p a --seed -1", 2, "--seed"),
        ("bench EXPORT -p 5", 2, "for a language model"),
        ("compile EXPORT -c 5 -o out", 1, "is not a GGUF file"),
        ("compile GGUF other=EXPORT -o out", 1, "cannot be compiled together"),
        ("compile EXPORT GGUF -c 5 -o out", 1, "'GGUF' is a GGUF file, which cannot be compiled together"),
        ("run PACKAGE -o out", 1, "score, decode_greedy, step, candidates with --entry"),
        ("compile name=GGUF -o out", 1, "names its own entry points"),
    ],
)
def test_bad_input(arguments, status, message, tmp_path):
    (tmp_path / "POINTER").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    for name, path in {
        "PACKAGE": talker.package(),
        "GGUF": talker.gguf(),
        "EXPORT": DIGITS / "model.pt2",
    }.items():
        (tmp_path / name).symlink_to(path)
    assert message in wootz(*arguments.split(), status=status, cwd=tmp_path)
    assert not (tmp_path / "out").exists()
