"""The examples that go from end to end with real weights, by the commands of the manual."""

import json
import runpy
import shlex
import wave

import downloads
import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from installed import ROOT
from test_attached_tokenizer import embedded_by_c
from test_cli import wootz as command
from test_manual import blocks
from tokenizers import Tokenizer

import wootz

pytestmark = pytest.mark.zoo

VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PHONEMES = "ðə wˈɛðɚ ɪz vˈɛɹi nˈaɪs ɪn ðə sˈɪɾi tədˈeɪ."  # noqa: RUF001


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    downloads.skip_if_asked()
    monkeypatch.chdir(tmp_path)


def test_c_embeds_a_text_with_an_onnx_file(tmp_path):
    lines = next(block for block in blocks("docs/guides/onnx.md", "sh") if "embed_onnx" in block).splitlines()
    arguments = shlex.split(lines[0])[1:]
    command(*arguments, "--target", "native")
    name, path = arguments[1].split(":")
    session = onnxruntime.InferenceSession(hf_hub_download(name, path))
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    for text in ("The sky is blue.", "Été, 山川. " * 100):
        ids = np.array([tokenizer.encode(text).ids])
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, feeds)[0][0].mean(axis=0)
        embedding = embedded_by_c(tmp_path / "embedder.wootz", text, "embed_onnx.c")
        np.testing.assert_allclose(embedding, mean / np.linalg.norm(mean), atol=1e-5)


def record_speech(path):
    """By Piper's voice, without its noise."""
    with open(hf_hub_download(VOICE[0], VOICE[1] + ".json")) as file:
        config = json.load(file)
    ids = [config["phoneme_id_map"][symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    feeds = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.float32([0, 1, 0])}
    samples = onnxruntime.InferenceSession(hf_hub_download(*VOICE)).run(None, feeds)[0]
    with wave.open(path, "wb") as file:
        file.setparams((1, 2, config["audio"]["sample_rate"], 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())


def test_whisper_transcribes_as_transformers_does(capsys):
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    record_speech("speech.wav")
    runpy.run_path(str(ROOT / "examples/transcribe/export_whisper.py"))["main"]()
    example = runpy.run_path(str(ROOT / "examples/transcribe/transcribe.py"))
    capsys.readouterr()
    example["main"]("whisper.wootz", "speech.wav")
    assert capsys.readouterr().out.lower() == "the weather is very nice in the city today.\n"

    extractor = WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
    eager = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    model, tokenizer = wootz.load("whisper.wootz"), wootz.Tokenizer("whisper.wootz")
    samples = example["read_samples"]("speech.wav")
    for clip in (samples, samples[: len(samples) // 2]):  # The second finds the first's state.
        features = extractor(clip, sampling_rate=16_000, return_tensors="pt").input_features
        expected = eager.generate(features, task="transcribe", return_dict_in_generate=True).sequences
        assert list(example["tokens_of"](model, tokenizer, clip)) == expected[0, 1:-1].tolist()
