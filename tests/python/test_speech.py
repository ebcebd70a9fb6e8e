"""Published models of speech synthesis, against ONNX Runtime, and the example that runs one."""

import runpy
import wave
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from downloads import skip_if_asked
from draws import standard_normal
from numpy.lib.stride_tricks import sliding_window_view

import wootz
from bench.onnx.speech import KOKORO, PIPER, SENTENCES, kokoro_inputs, piper_inputs

EXAMPLE = Path(__file__).parents[2] / "examples/speak/speak.py"


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def assert_same_spectrogram(actual, expected):
    assert actual.shape == expected.shape
    frames = (sliding_window_view(x.ravel(), 1024)[::256] * np.hanning(1024) for x in (actual, expected))
    assert distance(*(np.abs(np.fft.rfft(x)) for x in frames)) < 1e-2


def with_inputs_for(op_type, path, shape):
    """The model without its nodes of that type, and the inputs that take their place."""
    model = onnx.load(path)
    nodes = [node for node in model.graph.node if node.op_type == op_type]
    for node in nodes:
        model.graph.node.remove(node)
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, shape)
        )
    return model.SerializeToString(), [node.output[0] for node in nodes]


@pytest.fixture(scope="module")
def piper_in_onnx_runtime():
    """With the noise that Wootz draws in its first call."""
    skip_if_asked()
    model, (of_durations, of_sound) = with_inputs_for("RandomNormalLike", PIPER.download(), [None] * 3)
    session = onnxruntime.InferenceSession(model)

    def run(feed, samples):
        batch, length = feed["input"].shape
        noise = {
            of_durations: standard_normal(0, (batch, 2, length)),
            of_sound: standard_normal(1, (batch, 192, samples // 256)),
        }
        return session.run(None, feed | noise)[0]

    return run


def test_the_example_says_what_onnx_runtime_does(piper_in_onnx_runtime, tmp_path, monkeypatch):
    path = str(tmp_path / "hello.wav")
    monkeypatch.setattr("sys.argv", [EXAMPLE.name, SENTENCES["short"], path])
    runpy.run_path(str(EXAMPLE))["main"]()
    with wave.open(path) as file:
        assert (file.getnchannels(), file.getframerate()) == (1, 22050)
        samples = np.frombuffer(file.readframes(-1), np.int16) / 32767
    expected = piper_in_onnx_runtime(piper_inputs(SENTENCES["short"], duration_noise=0.333), samples.size)
    assert_same_spectrogram(samples, expected.ravel())


@pytest.mark.zoo
def test_one_compile_of_piper_serves_every_sentence(piper_in_onnx_runtime):
    model = wootz.compile(PIPER.download())
    feeds = [piper_inputs(phonemes, duration_noise=0.8) for phonemes in (*SENTENCES.values(), "a")]
    feeds.append(feeds[0] | {"input": feeds[0]["input"].repeat(2, 0), "input_lengths": np.array([11, 31])})
    for feed in feeds:
        model.seed(0)
        samples = model(**feed)
        assert_same_spectrogram(samples, piper_in_onnx_runtime(feed, samples.shape[-1]))


@pytest.mark.zoo
def test_kokoro_on_both_sides_of_its_noise():
    """Its noise is the rounding error in the upper bins of an STFT, whose phases the decoder reads.

    Moving the pitch by one bit changes ONNX Runtime's own spectrogram by half. So both get the same STFT.
    """
    skip_if_asked()
    model = onnx.load(KOKORO.download())
    [name] = (node.output[0] for node in model.graph.node if node.op_type == "STFT")
    model.graph.output.append(onnx.ValueInfoProto(name=name))
    whole, theirs = (
        kind(model.SerializeToString()) for kind in (wootz.InferenceSession, onnxruntime.InferenceSession)
    )
    decoder = wootz.InferenceSession(with_inputs_for("STFT", KOKORO.download(), [1, None, 11, 2])[0])
    for phonemes in SENTENCES.values():
        feed = kokoro_inputs(phonemes)
        (samples, spectrum), (expected, their_spectrum) = whole.run(None, feed), theirs.run(None, feed)
        assert samples.shape == expected.shape and np.isfinite(samples).all()
        assert distance(*(np.linalg.norm(z, axis=-1) for z in (spectrum, their_spectrum))) < 1e-2
        assert_same_spectrogram(decoder.run(None, feed | {name: their_spectrum})[0], expected)
