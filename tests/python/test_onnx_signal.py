"""ONNX's spectra, against ONNX Runtime, and its random operators, against their distributions."""

import numpy as np
import pytest
from draws import assert_follows, discrete_cdf, normal_cdf, words
from onnx import TensorProto
from onnx_models import Graph, check, compiled, interpreted, random, reference_evaluator

import wootz

COUNT = 10_000


def test_transforms_of_any_length():
    g = Graph(opset=20)
    real, pairs = g.input("float32", ["b", "n", 1]), g.input("float32", ["b", "n", 2])
    length = g.input("int64", [])
    model = g.model(
        g.DFT(real, onesided=1),
        g.DFT(real, length, inverse=1),
        g.DFT(pairs, None, 0),
        g.DFT(pairs, 9, -2, inverse=1),
        g.DFT(pairs, inverse=1, onesided=1),
        g.DFT(pairs, length, inverse=1, onesided=1),
    )
    calls = [
        [random(b, n, 1), random(b, n, 2), np.int64(k)] for b, n, k in ((2, 12, 5), (1, 7, 16), (3, 2, 1))
    ]
    check(model, *calls, run=interpreted, reference=reference_evaluator)


def test_the_default_axis_of_dft_changed_in_opset_20():
    for opset in (17, 20):
        g = Graph(opset)
        check(g.model(g.DFT(g.input("float32", [2, 4, 8, 2]))), [random(2, 4, 8, 2)], run=interpreted)


def test_a_mel_spectrogram_and_other_short_time_transforms():
    g = Graph(opset=17)
    signal, hop = g.input("float32", [2, "n", 1]), g.input("int64", [])
    power = g.ReduceSumSquare(g.STFT(signal, 5, g.HannWindow(32)), axes=[-1], keepdims=0)
    model = g.model(
        g.MatMul(power, g.MelWeightMatrix(6, 32, 8000, 100.0, 3900.0)),
        g.STFT(g.Squeeze(signal, [2]), hop, g.HammingWindow(12, periodic=0), 12, onesided=0),
    )
    check(model, [random(2, 32, 1), np.int64(3)], [random(2, 301, 1), np.int64(20)], atol=1e-4)


def test_an_exported_phase_of_a_steady_signal_is_finite_and_as_in_pytorch():
    g = Graph(opset=17)
    spectrum = g.STFT(g.input("float32", [1, 20, 1]), 5, None, 20)
    real, imag = (g.Gather(spectrum, part, axis=3) for part in (0, 1))
    angle = g.Atan(g.Div(imag, real))
    turned = g.Where(g.Greater(imag, 0.0), g.Add(angle, np.pi), g.Sub(angle, np.pi))
    [phase] = compiled(g.model(g.Where(g.Less(real, 0.0), turned, angle)))(
        [np.full((1, 20, 1), -0.25, np.float32)]
    )
    assert np.isfinite(phase).all() and phase[0, 0, 0] == pytest.approx(np.pi)


def test_windows_and_filters_of_sizes_that_come_at_run_time():
    g = Graph(opset=17)
    size, pairs = g.input("int64", []), g.input("float32", [1, 90, 2])
    windows = [
        g.node(f"{name}Window", size, periodic=p) for name in ("Hann", "Hamming", "Blackman") for p in (0, 1)
    ]
    model = g.model(
        *windows, g.MelWeightMatrix(size, 64, 16000, 0.0, 8000.0), g.STFT(pairs, 7, None, size, onesided=0)
    )
    calls = [[np.int64(n), random(1, 90, 2)] for n in (2, 9, 40)]
    check(model, *calls, run=interpreted, reference=reference_evaluator)


def test_distributions():
    g = Graph()
    zeros = g.input("float32", ["n"])
    logits = [[-np.inf, 100, 100 + np.log(3)]]
    cases = {
        g.RandomUniform(shape=[COUNT], low=2.0, high=4.0, dtype=TensorProto.DOUBLE): (
            "float64",
            lambda x: x / 2 - 1,
        ),
        g.RandomNormalLike(zeros, mean=1.0, scale=3.0): ("float32", normal_cdf(1, 3)),
        g.Sub(*(g.RandomNormal(shape=[COUNT], seed=5.0) for _ in "ab")): ("float32", normal_cdf(0, 2**0.5)),
        g.Bernoulli(g.Add(zeros, 0.1), dtype=TensorProto.BOOL): ("bool", discrete_cdf(9, 1)),
        g.Multinomial(logits, sample_size=COUNT): ("int32", discrete_cdf(0, 1, 3)),
        g.Dropout(g.Add(zeros, 0.25), 0.75, True): ("float32", discrete_cdf(3, 1)),
    }
    results = interpreted(g.model(*cases))([np.zeros(COUNT, np.float32)])
    for (name, (dtype, cdf)), samples in zip(cases.items(), results, strict=True):
        assert (samples.dtype, samples.size) == (dtype, COUNT), name
        assert_follows(samples, cdf, name)


def test_the_seed_of_a_node_and_that_of_the_session_both_count():
    def session(seed):
        g = Graph()
        results = g.Dropout(
            g.input("float32", ["n"], "x"), None, g.input("bool", [], "trains"), seed=seed, outputs=2
        )
        return wootz.InferenceSession(g.model(*results).SerializeToString())

    model, x = session(1), random(65)
    feed = {"x": x, "trains": np.array(True)}
    (dropped, first), (_, second) = model.run(None, feed), model.run(None, feed)
    np.testing.assert_array_equal(dropped, x * 2 * first)
    model.seed(0)
    assert (model.run(None, feed)[1] == first).all()
    model.seed(8)
    masks = first, second, model.run(None, feed)[1], session(2).run(None, feed)[1]
    assert len({mask.tobytes() for mask in masks}) == 4
    np.testing.assert_array_equal(model.run(None, feed | {"trains": np.array(False)})[0], x)


def test_each_iteration_of_a_loop_draws_anew():
    body = Graph()
    body.input("int64", [], "i")
    goes_on = body.Identity(body.input("bool", [], "goes_on"))
    g = Graph()
    count = g.input("int64", [])
    drawn = g.Loop(count, None, body=body.model(goes_on, body.RandomUniform(shape=[1])).graph)
    inside, after = interpreted(g.model(drawn, g.RandomUniformLike([0.0])))([np.int64(3)])
    assert [*inside.ravel(), *after] == [words(0, draw, 0)[0] % 2**24 / 2**24 for draw in range(4)]


def test_dropout_for_inference_needs_no_generator(tmp_path):
    g = Graph()
    x = g.input("float32", [3])
    (tmp_path / "m.onnx").write_bytes(
        g.model(g.Dropout(g.Dropout(g.Dropout(x), 0.5, False), 0.0, True)).SerializeToString()
    )
    model = wootz.compile(tmp_path / "m.onnx")
    np.testing.assert_array_equal(model(random(3)), random(3))
    assert not model.read_state()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.DFT(x, onesided=1), "needs a real signal"),
        (lambda g, x: g.DFT(x, None, -1), "last axis"),
        (lambda g, x: g.DFT(x, 0), "length above 0"),
        (lambda g, x: g.STFT(x, 0, None, 4, onesided=0), "hop"),
        (lambda g, x: g.STFT(x, 2, None, 9, onesided=0), "frame's length"),
        (lambda g, x: g.STFT(x, 2, [1.0, 1.0], 4, onesided=0), "lengths of the window"),
        (lambda g, x: g.RandomUniformLike(x, low=1.0, high=0.0), "from 1 up to 0"),
        (lambda g, x: g.RandomNormalLike(x, dtype=TensorProto.INT32), "cannot give int32"),
        (lambda g, x: g.RandomNormal(shape=[-1]), "negative"),
    ],
)
def test_refusals(build, message):
    g = Graph()
    with pytest.raises(wootz.Error, match=message):
        interpreted(g.model(build(g, g.input("float32", [1, 8, 2]))))
