"""Models and tokenizers by their names on a hub, which but for the last test is a local mock."""

import fcntl
import functools
import json
import os
import re
import resource
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import downloads
import huggingface_hub
import numpy as np
import onnx
import pytest
from installed import ROOT, needed_libraries
from mock_hub import REPOSITORY, Hub, blob_name, tree_entry
from onnx_models import Graph

import wootz
from bench.llm.files import Contents, Tensor, made_up_tokenizer

COMMAND = Path(wootz.__file__).parents[2] / "bin/wootz"
TOKENIZER = json.dumps({"model": {"vocab": {"a": 0, "b": 1}, "merges": []}}).encode()
GGUF = "model-Q4_K_M.gguf"
LARGE = f"storage:.*{GGUF}"
MEGABYTE = 2**20


@functools.cache
def gguf_files(prompt="ready", parts=1, floats=MEGABYTE, architecture="llama", note="short"):
    """Its chat template writes `prompt`, which tells which file was opened."""
    tokenizer = made_up_tokenizer(262) | {"tokenizer.chat_template": prompt + "{{ messages[0].content }}"}
    tensors = {f"t{i}": Tensor.of(np.arange(floats, dtype=np.float32)) for i in range(parts)}
    with tempfile.TemporaryDirectory() as folder:
        contents = Contents(architecture, {"note": note}, tokenizer, tensors)
        contents.write(Path(folder) / "model.gguf", tensors_per_part=int(parts > 1))
        return [path.read_bytes() for path in sorted(Path(folder).iterdir())]


def small_gguf(prompt, **options):
    return gguf_files(prompt, floats=8, **options)[0]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    for name in [name for name in os.environ if re.match("HF_|HUGGING|TRANSFORMERS_", name)]:
        monkeypatch.delenv(name)
    with Hub() as mock:
        mock.files[GGUF] = gguf_files()[0]
        mock.cache = tmp_path / "home" / "hub"
        mock.folder = mock.cache / f"models--{REPOSITORY.replace('/', '--')}"
        mock.blob = mock.folder / "blobs" / blob_name(GGUF, mock.files[GGUF])
        mock.incomplete = mock.blob.with_suffix(".incomplete")
        monkeypatch.setenv("HF_ENDPOINT", mock.main.url + "/")
        monkeypatch.setenv("HF_HOME", str(mock.cache.parent))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield mock


def command(*arguments, status=0, **options):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def opening(name=REPOSITORY):
    """It fetches the whole model, and compiles nothing."""
    return ["chat", name, "--print-prompt", "-p", "!"]


def opened(name=REPOSITORY, **options):
    return command(*opening(name), **options).removesuffix("!")


def refusal(name=REPOSITORY, **options):
    return command(*opening(name), status=1, **options)


def ranges(hub):
    return [one.range for one in hub.requests if one.server == "storage"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_model_is_downloaded_once(hub):
    assert opened() == "ready"
    assert hub.fetched() == {GGUF}
    assert opened() == "ready"
    assert [one.path for one in hub.requests] == [f"/api/models/{REPOSITORY}/revision/main"]
    assert [path.name for path in hub.blob.parent.iterdir()] == [hub.blob.name]


def test_huggingface_hub_finds_what_wootz_has_fetched(hub):
    hub.files |= {"tokenizer.json": TOKENIZER, "README.md": b"Read me"}
    opened()
    wootz.Tokenizer(REPOSITORY)
    hub.fetched()
    options = {"cache_dir": hub.cache, "endpoint": hub.main.url}
    for name in (GGUF, "tokenizer.json"):
        path = huggingface_hub.hf_hub_download(REPOSITORY, name, local_files_only=True, **options)
        assert Path(path).read_bytes() == hub.files[name]
    scan = huggingface_hub.scan_cache_dir(hub.cache)
    assert not scan.warnings
    assert [(one.commit_hash, one.refs) for repo in scan.repos for one in repo.revisions] == [
        (hub.commit, {"main"})
    ]
    huggingface_hub.snapshot_download(REPOSITORY, **options)
    assert not [one for one in hub.requests if re.search("/tree/|gguf|json", one.path)]


@pytest.mark.parametrize("has_listing", [False, True])
def test_wootz_finds_what_huggingface_hub_has_fetched(hub, monkeypatch, has_listing):
    options = {"cache_dir": hub.cache, "endpoint": hub.main.url}
    if has_listing:
        huggingface_hub.snapshot_download(REPOSITORY, **options)
    else:
        huggingface_hub.hf_hub_download(REPOSITORY, GGUF, **options)
    hub.fetched()
    assert opened(env=os.environ | {"HF_HUB_OFFLINE": "1"}) == "ready"
    assert not hub.requests
    assert opened() == "ready"
    assert not hub.fetched()


QUANTISED = [
    "m-Q4_K_M",
    "m-UD-Q4_K_M",
    "m-UD-Q4_K_XL",
    "m-Q6_K",
    "m-Q6_K_L",
    "m-BF16",
    "m.f16",
    "a b/m#1-Q2_K-imat",
]


@pytest.mark.parametrize(
    ("tag", "stem"),
    [("", 0), (":q4_k_m", 0), (":UD-Q4_K_M", 1), (":Q4_K_XL", 2), (":Q6_K", 3), (":F16", 6), (":Q2_K", 7)],
)
def test_a_tag_chooses_one_file(hub, tag, stem):
    helpers = ["mmproj-F16", "mtp-m-Q4_K_M", "eagle3-m-Q4_K_M", "dflash-m-Q6_K", "dspark-m-F16"]
    hub.files = {f"{name}.gguf": small_gguf(name) for name in QUANTISED + helpers}
    assert opened(REPOSITORY + tag) == QUANTISED[stem]
    assert hub.fetched() == {f"{QUANTISED[stem]}.gguf"}


@pytest.mark.parametrize(
    ("names", "tag", "message"),
    [
        (
            ["m-Q6_K.gguf", "m-F16.gguf"],
            ":Q5_K",
            "no GGUF file with 'Q5_K' in its name; it has m-F16, m-Q6_K",
        ),
        (["m-Q6_K.gguf", "m-F16.gguf"], "", "give the end of one of m-F16, m-Q6_K"),
        (["a-Q6_K.gguf", "b-Q6_K.gguf"], ":Q6_K", "give the end of one of a-Q6_K, b-Q6_K"),
        (["m-00001-of-00002.gguf"], "", "has no part 2 of 2 of m"),
        (["config.json", "model.safetensors"], ":Q8_0", "has no GGUF file; leave out ':Q8_0'"),
        (["config.json", "pytorch_model.bin", "modeling.py"], "", "only as a pickle, pytorch_model.bin"),
        (["README.md"], "", "has no GGUF file, and no config.json"),
    ],
)
def test_what_a_repository_lacks_is_said_before_any_download(hub, names, tag, message):
    hub.files = dict.fromkeys(names, b"{}")
    assert message in refusal(REPOSITORY + tag)
    assert not hub.fetched() and not hub.cache.exists()


def test_every_part_of_a_split_file_is_fetched(hub):
    parts = gguf_files(parts=3, floats=8)
    split = {f"Q8_0/m-Q8_0-{i + 1:05}-of-00003.gguf": part for i, part in enumerate(parts)}
    hub.files |= split
    assert len(wootz.Tokenizer(f"{REPOSITORY}:Q8_0")) == 262
    assert hub.fetched() == {min(split)}
    assert opened(f"{REPOSITORY}:Q8_0") == "ready"
    assert hub.fetched() == split.keys() - {min(split)}


def test_a_tokenizer_fetches_only_the_start_of_a_gguf_file(hub, monkeypatch):
    hub.files[GGUF] = gguf_files(note="long " * 250_000)[0]
    assert len(wootz.Tokenizer(REPOSITORY)) == 262
    assert len(wootz.Tokenizer(REPOSITORY)) == 262
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_OFFLINE", "1")
        assert len(wootz.Tokenizer(REPOSITORY)) == 262
    start = 3 * MEGABYTE // 2
    assert ranges(hub) == [f"bytes=0-{MEGABYTE - 1}", f"bytes={MEGABYTE}-{start - 1}"]
    assert refusal(f"{REPOSITORY}:Q5_K")
    assert opened() == "ready"
    assert ranges(hub)[2:] == [f"bytes={start}-{len(hub.files[GGUF]) - 1}"]


def test_an_onnx_file_comes_with_its_external_data(hub):
    g = Graph()
    model = g.model(g.constant(np.arange(4.0)))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.onnx_data", size_threshold=0)
    wanted = {f"onnx/{name}": Path(name).read_bytes() for name in ("m.onnx", "m.onnx_data")}
    hub.files = wanted | {"onnx/m_int8.onnx": b"other", "onnx/m.onnx.json": b"{}"}
    assert "after a colon: onnx/m.onnx, onnx/m_int8.onnx" in command("opt", REPOSITORY, status=1)
    assert "its ONNX files are onnx/m.onnx" in command("opt", f"{REPOSITORY}:m.onnx", status=1)
    assert "[0, 1, 2, 3]" in command("opt", f"{REPOSITORY}:onnx/m.onnx")
    assert hub.fetched() == wanted.keys()


DESCRIPTION = {
    "config.json": b'{"model_type": "llama"}',
    "tokenizer.json": TOKENIZER,
    "chat_template.jinja": b"ready",
    "additional_chat_templates/other.jinja": b"other",
    **dict.fromkeys(("tokenizer_config.json", "generation_config.json", "1_Pooling/config.json"), b"{}"),
}
UNWANTED = """pytorch_model.bin modeling.py README.md consolidated.safetensors onnx/model.onnx
    original/config.json 2_Dense/pytorch_model.bin model-Q4_K_M.gguf"""


@pytest.mark.parametrize(
    "shards", [[], ["model-1.safetensors", "model-2.safetensors"]], ids=["whole", "sharded"]
)
def test_only_the_files_of_a_folder_that_are_needed_are_fetched(hub, shards):
    index = json.dumps({"weight_map": dict(enumerate(shards))}).encode()
    weights = {
        name: name.encode() for name in [*(shards or ["model.safetensors"]), "2_Dense/model.safetensors"]
    }
    weights |= {"model.safetensors.index.json": index} if shards else {}
    hub.files = DESCRIPTION | weights | dict.fromkeys(UNWANTED.split(), b"unwanted")
    tokenizer = wootz.Tokenizer(REPOSITORY)
    assert tokenizer.apply_chat_template([{"role": "user", "content": ""}], chat_template="other") == "other"
    assert hub.fetched() == DESCRIPTION.keys() - {
        "generation_config.json",
        "tokenizer_config.json",
    }  # One blob.
    refusal()  # They hold no tensors.
    assert hub.fetched() == weights.keys()
    snapshot = hub.folder / "snapshots" / hub.commit
    found = {str(path.relative_to(snapshot)): path.read_bytes() for path in snapshot.rglob("*.*")}
    assert found == DESCRIPTION | weights


def test_what_could_not_run_is_refused_before_its_weights_are_fetched(hub):
    hub.files = {GGUF: gguf_files(architecture="abacus")[0]}
    assert f"{REPOSITORY}: the architecture 'abacus' is not supported" in refusal()
    assert ranges(hub) == [f"bytes=0-{MEGABYTE - 1}"]
    hub.fetched()
    hub.files = {"config.json": b'{"model_type": "abacus"}', "model.safetensors": b"weights"}
    assert "the model type 'abacus' is not supported" in refusal()
    index = json.dumps({"weight_map": {"a": "pytorch_model.bin"}}).encode()
    hub.files = DESCRIPTION | {"model.safetensors.index.json": index, "pytorch_model.bin": b"pickle"}
    assert "has no safetensors file 'pytorch_model.bin'" in refusal()
    assert not ranges(hub)


def test_a_package_never_comes_from_a_hub(hub):
    package = (ROOT / "tests/compatibility/format1.wootz").read_bytes()
    hub.files = {GGUF: package}
    assert "not a GGUF file" in refusal()
    huggingface_hub.hf_hub_download(REPOSITORY, GGUF, cache_dir=hub.cache, endpoint=hub.main.url)
    assert "package" in command("bench", REPOSITORY, status=1)


@pytest.mark.exhaustive
def test_every_interface_takes_a_name(hub, tmp_path):
    import talker

    hub.files = dict.fromkeys((GGUF, "model-Q8_0.gguf"), talker.gguf().read_bytes())
    expected = talker.continuation("Once", 4)
    llm = wootz.LLM(REPOSITORY, draft=f"{REPOSITORY}:Q8_0", cache_dtype="float32")
    assert "".join(llm.generate("Once", max_tokens=4, temperature=0)) == expected
    assert (hub.folder / "snapshots" / hub.commit / "model-Q8_0.gguf").exists()
    command("compile", REPOSITORY, "-o", "a.wootz", "--target", "native", "--cache-dtype", "float32")
    assert "".join(wootz.LLM("a.wootz").generate("Once", max_tokens=4, temperature=0)) == expected
    serving = [COMMAND, "serve", REPOSITORY, "--port", "0", "--cache-dtype", "float32"]
    with subprocess.Popen(serving, stdout=subprocess.PIPE, text=True) as server:
        line = server.stdout.readline()
        server.terminate()
    assert line.startswith(f"serving {REPOSITORY} at")


def test_a_new_commit_fetches_only_what_has_changed(hub):
    hub.files["model-Q8_0.gguf"] = small_gguf("old")
    assert (opened(), opened(f"{REPOSITORY}:Q8_0")) == ("ready", "old")
    hub.fetched()
    hub.files["model-Q8_0.gguf"] = small_gguf("new")
    offline = os.environ | {"TRANSFORMERS_OFFLINE": "yes"}
    hub.faults["storage:"] = [lambda handler: handler.answer(403)]
    assert "status 403" in refusal(f"{REPOSITORY}:Q8_0")
    assert opened(f"{REPOSITORY}:Q8_0", env=offline) == "old"
    assert opened(f"{REPOSITORY}:Q8_0") == "new"
    assert hub.fetched() == {"model-Q8_0.gguf"}
    assert (opened(env=offline), opened(f"{REPOSITORY}:Q8_0", env=offline)) == ("ready", "new")


def hang_up(handler):
    handler.close_connection = True


def tree_with(**fields):
    return lambda handler: handler.answer(200, [tree_entry(GGUF, b"") | fields])


UNAVAILABLE = [
    ("revision", hang_up, "the connection to 127.0.0.1"),
    ("revision", lambda handler: handler.answer(503), "status 503; try again later"),
    ("revision", lambda handler: handler.answer(429, X_Error_Message="\x1bSlow"), r"status 429 (\x1bSlow)"),
    ("revision", lambda handler: handler.answer(401), "no such model; check the name, or if it is private"),
    ("revision", lambda handler: handler.answer(403, X_Error_Code="GatedRepo"), "accept its terms"),
    ("revision", lambda handler: handler.answer(200, b"<html>Log in"), "not valid JSON"),
    ("revision", lambda handler: handler.answer(200, {"sha": "../../up"}), "is not a hash"),
    ("revision", lambda handler: handler.answer(302, Location="file:///none"), "not HTTPS"),
    ("revision", lambda handler: handler.answer(302, Location=handler.path), "redirects more than 10 times"),
    (
        "tree",
        lambda handler: handler.answer(200, [], Link=f"<{handler.server.url}/tree>; rel=next"),
        "200 pages",
    ),
    ("tree", tree_with(lfs={"oid": "*" * 64}), "gated model"),
    ("tree", tree_with(lfs={"oid": "../" * 21 + "a"}), "is not a hash"),
    ("tree", tree_with(size=-1), "cannot have -1 bytes"),
    *[
        ("tree", tree_with(path=path), "not a path within a repository")
        for path in ("../../../up.gguf", "/up.gguf", "a/../../up.gguf", "a\0.gguf")
    ],
]


@pytest.mark.parametrize(("pattern", "fault", "message"), UNAVAILABLE, ids=[row[2] for row in UNAVAILABLE])
def test_without_a_sound_listing_only_the_cache_serves(hub, tmp_path, pattern, fault, message):
    hub.files = {"tokenizer.json": TOKENIZER}
    hub.faults[pattern] = [fault] * 300
    with pytest.raises(wootz.Error, match=f"'{REPOSITORY}' is not a file.*{re.escape(message)}"):
        wootz.Tokenizer(REPOSITORY)
    assert not list(tmp_path.iterdir())
    hub.faults = {}
    wootz.Tokenizer(REPOSITORY)
    hub.files = {"tokenizer.json": b"changed"}
    hub.faults[pattern] = [fault] * 300
    assert wootz.Tokenizer(REPOSITORY).encode("ba") == [1, 0]


def test_offline_nothing_is_asked_and_what_is_missing_is_named(hub):
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    assert "HF_HUB_OFFLINE forbids downloads" in refusal(env=offline)
    assert not hub.requests
    wootz.Tokenizer(REPOSITORY)
    assert f"lacks {GGUF}, and HF_HUB_OFFLINE" in refusal(env=offline)


def test_a_silent_hub_is_given_up(hub):
    hub.faults["revision"] = [lambda handler: hub.ended.wait()]
    assert "sent nothing for 1 s" in refusal(env=os.environ | {"HF_HUB_ETAG_TIMEOUT": "1"})


def test_a_broken_download_goes_on(hub):
    content = hub.files[GGUF]
    hub.faults[LARGE] = [
        lambda handler: handler.send_content(content, cut_after=1000),
        lambda handler: handler.answer(503),
        lambda handler: handler.answer(200, content, cut_after=5000),  # It ignores the range.
        lambda handler: handler.send_content(content, cut_after=500),
    ]
    assert opened() == "ready"
    assert [span.partition("-")[0] for span in ranges(hub)[1:5]] == [
        f"bytes={at}" for at in (1000, 1000, 5000, 5500)
    ]
    assert ranges(hub)[-1].endswith(f"-{len(content) - 1}")
    assert hub.blob.read_bytes() == content


def test_a_download_that_gets_nowhere_ends(hub):
    hub.faults[LARGE] = [lambda handler: handler.answer(502)] * 9
    assert f"cannot download {GGUF} of '{REPOSITORY}'" in refusal()
    assert len(ranges(hub)) == 5


@pytest.mark.parametrize("name", [GGUF, "tokenizer.json"])
def test_wrong_bytes_never_reach_the_cache(hub, name):
    hub.files["tokenizer.json"] = TOKENIZER
    content = hub.files[name]
    words = opening() if name == GGUF else ["tokenize", REPOSITORY, "-p", "a"]
    pattern = "/large/|/resolve-cache/"
    hub.faults[pattern] = [lambda handler: handler.send_content(content[:-1] + b" ")] * 9
    assert "does not have the hash that the hub lists" in command(*words, status=1)
    assert not [path for path in hub.folder.rglob("*") if not path.is_dir()]
    hub.faults[pattern] = [lambda handler: handler.answer(206, content, Content_Range="bytes 5-9/10")]
    assert "another part of the file" in command(*words, status=1)
    hub.faults = {}
    command(*words)


def test_a_file_cannot_outgrow_its_listing(hub):
    hub.files = {"tokenizer.json": TOKENIZER}
    hub.faults["/resolve-cache/"] = [lambda handler: handler.answer(200, TOKENIZER * 2)]
    with pytest.raises(wootz.Error, match=f"more than the {len(TOKENIZER)} bytes"):
        wootz.Tokenizer(REPOSITORY)


def test_a_damaged_cache_is_repaired(hub):
    content = hub.files[GGUF]
    hub.blob.parent.mkdir(parents=True)
    hub.incomplete.write_bytes(content[: 2 * MEGABYTE] + b"damage")
    assert opened() == "ready" and hub.blob.read_bytes() == content
    hub.blob.write_bytes(content[:100])
    next(hub.folder.glob("trees/*")).write_text("{")
    (hub.folder / "refs" / "main").write_text("../..")
    assert opened() == "ready" and hub.blob.read_bytes() == content
    assert opened(env=os.environ | {"HF_HUB_OFFLINE": "1"}) == "ready"


@pytest.mark.parametrize(
    "start",
    [b"<html>Sign in</html>", bytes(2 * MEGABYTE), gguf_files()[0][:24] + b"\x7f" * 8],
    ids=["page", "zeros", "endless-key"],
)
def test_keys_that_an_earlier_download_left_damaged_are_fetched_again(hub, start):
    hub.blob.parent.mkdir(parents=True)
    hub.incomplete.write_bytes(start)
    assert len(wootz.Tokenizer(REPOSITORY)) == 262
    hub.incomplete.write_bytes(start)
    assert opened() == "ready" and hub.blob.read_bytes() == hub.files[GGUF]


def test_keys_that_are_damaged_on_the_hub_are_fetched_once_for_each_try(hub):
    hub.files[GGUF] = bytes(2 * MEGABYTE)
    for tries in (1, 2):
        assert f"{GGUF} of '{REPOSITORY}'" in refusal()
        assert ranges(hub) == [f"bytes=0-{MEGABYTE - 1}"] * tries


def stall(hub, content):
    def send_a_part(handler):
        handler.send_content(content, cut_after=1000)
        hub.ended.wait()

    hub.faults[LARGE] = [send_a_part]
    return lambda: wait_until(lambda: hub.incomplete.exists() and hub.incomplete.stat().st_size == 1000)


def test_ctrl_c_ends_the_command_and_the_next_goes_on(hub):
    wait_for_stall = stall(hub, hub.files[GGUF])
    main, terminal = os.openpty()
    patient = os.environ | {"TERM": "xterm", "HF_HUB_DOWNLOAD_TIMEOUT": "600"}
    with subprocess.Popen([COMMAND, *opening()], stderr=terminal, env=patient) as process:
        os.close(terminal)
        shown = b""
        while f"downloading {GGUF} (0% of 4.2 MB".encode() not in shown:
            shown += os.read(main, 1000)
        wait_for_stall()
        process.send_signal(signal.SIGINT)
    os.close(main)
    assert process.returncode == -signal.SIGINT
    assert opened() == "ready"
    assert ranges(hub)[1].startswith("bytes=1000-")


def test_ctrl_c_interrupts_python(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "600")
    wait_for_stall = stall(hub, hub.files[GGUF])
    threading.Thread(target=lambda: (wait_for_stall(), signal.raise_signal(signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt):
        wootz.LLM(REPOSITORY)
    assert opened() == "ready"


def test_a_full_disk(hub):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 * MEGABYTE, 2 * MEGABYTE))

    assert f"cannot write '{hub.incomplete}': File too large" in refusal(preexec_fn=limit_files)
    assert opened() == "ready"
    assert ranges(hub)[-1].startswith(f"bytes={2 * MEGABYTE}-")
    hub.files = {"tokenizer.json": TOKENIZER}
    hub.faults["tree"] = [tree_with(path="tokenizer.json", size=10**15)]
    with pytest.raises(wootz.Error, match=r"needs 1000000\.00 GB, and the disk of .* has .* free"):
        wootz.Tokenizer(REPOSITORY)


def test_downloads_of_one_file_take_turns(hub):
    lock = hub.cache / ".locks" / hub.folder.name / f"{hub.blob.name}.lock"
    lock.parent.mkdir(parents=True)
    with ThreadPoolExecutor() as pool:
        with open(lock, "w") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            prompts = [pool.submit(opened) for _ in range(3)]
            wait_until(
                lambda: sum("revision" in one.path for one in hub.requests) == 3 and hub.folder.exists()
            )
            time.sleep(0.2)
            assert not ranges(hub)
        assert [prompt.result() for prompt in prompts] == ["ready"] * 3
    starts = [span.partition("-")[0] for span in ranges(hub) if span]
    assert len(set(starts)) == len(starts) <= 2


@pytest.mark.parametrize("place", ["HF_TOKEN", "HF_TOKEN_PATH", "HF_HOME"])
def test_the_token_goes_to_the_hub_alone(hub, monkeypatch, tmp_path, place):
    (tmp_path / "home").mkdir()
    file = tmp_path / ("home/token" if place == "HF_HOME" else "elsewhere")
    file.write_text("made_up\r\n")
    monkeypatch.setenv(
        place, {"HF_TOKEN": " made_up\n", "HF_TOKEN_PATH": str(file), "HF_HOME": "home"}[place]
    )
    hub.files["tokenizer.json"] = TOKENIZER
    # Another server must not choose where on the hub it goes, either.
    hub.faults[LARGE] = [lambda handler: handler.answer(302, Location=f"{hub.main.url}/large/{GGUF}")]
    opened()
    wootz.Tokenizer(REPOSITORY)
    for one in hub.requests:
        assert one.authorization == (None if one.path.startswith("/large/") else "Bearer made_up"), one
    assert {(one.server, one.path.split("/")[1]) for one in hub.requests} >= {
        ("hub", "large"),
        ("hub", "resolve-cache"),
        ("storage", "large"),
    }


def test_a_next_page_on_another_server_gets_no_token(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made_up")
    link = f'<{hub.storage.url}/api/models/{REPOSITORY}/tree/{hub.commit}>; rel="next"'
    hub.faults["hub:.*tree"] = [lambda handler: handler.answer(200, [], Link=link)]
    assert opened() == "ready"
    assert {one.authorization for one in hub.requests if one.server == "storage"} == {None}


def test_a_bad_token_is_not_shown(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made_up\nHost: x")
    message = refusal()
    assert "the token in HF_TOKEN must be one word" in message and "made_up" not in message
    monkeypatch.setenv("HF_TOKEN", "made_up")
    hub.faults["revision"] = [lambda handler: handler.answer(401)]
    message = refusal()
    assert "refuses the token" in message and "made_up" not in message
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "true")
    hub.fetched()
    opened()
    assert {one.authorization for one in hub.requests} == {None}


def test_certificates_are_checked_and_https_is_never_left(hub, monkeypatch, tmp_path):
    pem = tmp_path / "own.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    pem.write_bytes(
        subprocess.run([*request.split(), "-keyout", "-"], capture_output=True, check=True).stdout
    )
    with Hub(pem) as secure:
        secure.files = hub.files | {"tokenizer.json": TOKENIZER}
        monkeypatch.setenv("HF_ENDPOINT", secure.main.url)
        assert "set SSL_CERT_FILE" in refusal()
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        assert wootz.Tokenizer(REPOSITORY).encode("ba") == [1, 0]
        assert "an address that is not HTTPS" in refusal()
        assert not ranges(secure)


@pytest.mark.parametrize(
    ("variables", "cache"),
    [
        ({"HF_HUB_CACHE": "~/a", "HUGGINGFACE_HUB_CACHE": "b", "HF_HOME": "c"}, "user/a"),
        ({"HF_HOME": "$HOME/c", "XDG_CACHE_HOME": "d"}, "user/c/hub"),
        ({"XDG_CACHE_HOME": "d"}, "d/huggingface/hub"),
        ({}, "user/.cache/huggingface/hub"),
    ],
)
def test_where_the_cache_is(hub, tmp_path, variables, cache):
    opened(env={"HF_ENDPOINT": hub.main.url, "HOME": str(tmp_path / "user")} | variables)
    assert (tmp_path / cache / hub.folder.name / "refs" / "main").read_text() == hub.commit


def test_a_local_path_wins_and_a_files_name_is_never_looked_up(hub, tmp_path):
    (tmp_path / "owner").mkdir()
    (tmp_path / REPOSITORY).write_bytes(small_gguf("local"))
    assert opened() == "local"
    (tmp_path / "owner/link").symlink_to("absent")
    endings = [f"owner/model{end}" for end in (".gguf", ".GGUF", ".wootz", ".pt2", ".json", ":x.gguf")]
    for name in (*endings, "owner/link", "./owner/model", "../model", "a/b/c", "model", "a--b/c", "a/b?c"):
        assert "No such file" in refusal(name), name
    with pytest.raises(wootz.Error, match="No such file"):
        wootz.load("owner/model")
    assert not hub.requests


def test_only_a_download_needs_libcurl(hub, tmp_path):
    for name in ("libcurl.so.4", "libcurl-gnutls.so.4"):
        (tmp_path / name).touch()
    without = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    assert "downloads need libcurl.so.4; install it" in refusal(env=without)
    assert opened() == opened(env=without) == "ready"
    for program in (COMMAND, wootz._native.__file__):
        assert "libfmt" in needed_libraries(program) and "libcurl" not in needed_libraries(program)


def test_a_chat_from_an_empty_cache(tmp_path):
    downloads.skip_if_asked()
    chat = ["chat", "HuggingFaceTB/SmolLM2-135M-Instruct", "--temperature", 0, "-n", 12]
    empty = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
    assert "Paris" in command(*chat, input="What is the capital of France?\n", env=empty)
