"""ONNX's layers with seeded attributes and symbolic sizes, against ONNX Runtime or ONNX's reference."""

import random as seeded

import numpy as np
import onnx
import pytest
from exhaustive import sampled
from onnx_models import Graph, check, compiled, interpreted, random, reference_evaluator
from test_files import command

import wootz

SEEDS = sampled(range(60), quick=range(12))
AUTO_PADS = ["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


def floats(*numbers):
    return np.array(numbers, np.float32)


def image_input(g, channels, axes):
    return g.input("float32", ["batch", channels, *"dhw"[:axes]])


def images(draw, channels, axes, least):
    """Calls of several sizes."""
    return [
        [random(batch, channels, *(draw.randint(least, least + 4) for _ in range(axes)))]
        for batch in (1, 2, 1)
    ]


def window(draw, axes, dilates=True, most=3):
    """ONNX Runtime takes no dilation beside auto_pad, and no padding as long as the window."""
    kernel = [draw.randint(1, most) for _ in range(axes)]
    attributes = {"kernel_shape": kernel, "auto_pad": draw.choice(AUTO_PADS)}
    is_same = attributes["auto_pad"].startswith("SAME")
    attributes["strides"] = [draw.randint(1, size if is_same else 3) for size in kernel]
    if attributes["auto_pad"] == "NOTSET":
        attributes["pads"] = [draw.randrange(size) for size in kernel * 2]
        if dilates:
            attributes["dilations"] = [draw.randint(1, 2) for _ in kernel]
    return attributes


@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions(seed):
    draw = seeded.Random(seed)
    g, axes, groups = Graph(draw.choice([7, 11, 22])), 1 + seed % 3, draw.choice([1, 2, 4])
    x, filters, attributes = image_input(g, 4, axes), draw.choice([1, 2]), window(draw, axes)
    kernel, bias = attributes["kernel_shape"], draw.choice([None, random(groups * filters)])
    plain = g.Conv(x, random(groups * filters, 4 // groups, *kernel), bias, group=groups, **attributes)
    extra = [draw.randrange(stride) for stride in attributes["strides"]]
    transposed = g.ConvTranspose(
        x, random(4, filters, *kernel), bias, group=groups, output_padding=extra, **attributes
    )
    check(g.model(plain, transposed), *images(draw, 4, axes, 5), run=interpreted)


def test_a_transposed_convolution_to_a_given_shape():
    g = Graph()
    x, weight = g.input("float32", [1, 2, "h", 4]), random(2, 3, 3, 4)
    outputs = [
        g.ConvTranspose(x, weight, strides=[2, 3], output_shape=[6, 10], auto_pad=mode)
        for mode in ("NOTSET", "SAME_UPPER", "SAME_LOWER")
    ]
    check(g.model(*outputs), [random(1, 2, 3, 4)], run=interpreted)


def test_same_padding_with_strides_longer_than_the_window_is_never_negative():
    g = Graph()
    y = g.Conv(g.input("float32", [1, 1, "n"]), floats([[1, 10]]), strides=[4], auto_pad="SAME_LOWER")
    run = interpreted(g.model(y))
    assert run([floats([[1, 2, 3, 4, 5, 6, 7, 8]])])[0].tolist() == [[[21, 65]]]
    assert run([floats([[1, 2, 3, 4, 5]])])[0].tolist() == [[[10, 54]]]


@pytest.mark.parametrize("seed", SEEDS)
def test_pools(seed):
    draw = seeded.Random(seed)
    opset = draw.choice([8, 10, 19, 22])
    g, axes = Graph(opset), 1 + seed % 3
    x = image_input(g, 2, axes)

    def attributes(since):
        drawn = window(draw, axes, dilates=opset >= since)
        return drawn | ({"ceil_mode": draw.randrange(2)} if opset >= since and "pads" in drawn else {})

    average = attributes(19)
    is_disputed = average.get("ceil_mode") and "dilations" in average
    outputs = [
        *g.MaxPool(x, outputs=2, storage_order=draw.randrange(2), **attributes(10)),
        g.AveragePool(x, count_include_pad=0 if is_disputed else draw.randrange(2), **average),
        g.LpPool(x, p=draw.randint(1, 3), **attributes(18)),
        g.GlobalMaxPool(x),
        g.GlobalAveragePool(x),
    ]
    check(g.model(*outputs), *images(draw, 2, axes, 5), run=interpreted)


def test_unpooling_and_folding():
    g = Graph(18)
    x = g.input("float32", ["n", 6, "h", 4])
    pool = {"kernel_shape": [2, 2], "strides": [2, 2]}
    maxima, indices = g.MaxPool(x, outputs=2, **pool)
    columns = g.Reshape(x, [0, 6, -1])
    size = g.Concat(g.Shape(x, start=2, end=3), [6], axis=0)
    outputs = [
        g.MaxUnpool(maxima, indices, **pool),
        g.Col2Im(columns, size, [2, 3], pads=[1, 0, 0, 0]),
        g.Col2Im(columns, g.Shape(columns, start=2), [3], pads=[0, 2]),
    ]
    check(g.model(*outputs), [random(2, 6, 4, 4)], [random(1, 6, 2, 4)], run=interpreted)


COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
SCALES = [0.25, 1 / 3, 0.5, 0.6, 0.7, 1, 1.3, 1.5, 2, 3, 2.718]


@pytest.mark.parametrize("seed", SEEDS)
def test_resize(seed):
    draw = seeded.Random(seed)
    g = Graph(19)
    x, other = image_input(g, 2, 2), g.input("float32", ["batch", 2, "height", "width"])
    outputs = []
    for mode in ("nearest", "nearest", "linear", "cubic"):
        attributes = {"mode": mode, "coordinate_transformation_mode": draw.choice(COORDINATES)}
        if mode == "nearest":
            attributes["nearest_mode"] = draw.choice(
                ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
            )
        if mode == "cubic":
            attributes |= {"cubic_coeff_a": draw.choice([-0.5, -0.75]), "exclude_outside": draw.randrange(2)}
        outputs.append(g.Resize(x, None, floats(1, 1, *draw.choices(SCALES, k=2)), **attributes))
        outputs.append(g.Resize(x, None, None, g.Shape(other), **attributes))
    calls = [
        [x, random(len(x), 2, draw.randint(1, 14), draw.randint(1, 14))] for [x] in images(draw, 2, 2, 6)
    ]
    check(g.model(*outputs), *calls, run=interpreted)


@pytest.mark.parametrize("seed", SEEDS)
def test_antialiased_and_cropped_resize(seed):
    draw = seeded.Random(seed)
    g = Graph(19)
    x = image_input(g, 2, 2)
    common = {"mode": draw.choice(["linear", "cubic"]), "axes": [3, 2]}
    smooth = common | {"antialias": 1, "exclude_outside": draw.randrange(2)}
    sizes, policy = [draw.randint(2, 12), draw.randint(2, 12)], draw.choice(["not_larger", "not_smaller"])
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    outputs = [
        g.Resize(x, None, floats(*draw.choices([0.25, 0.5, 0.75, 1, 1.5], k=2)), **smooth),
        g.Resize(x, None, None, sizes, **smooth),
        g.Resize(x, None, None, sizes, keep_aspect_ratio_policy=policy, **smooth),
        g.Resize(x, floats(0.125, -0.37, 1.19, 0.875), None, sizes, **common, **crop),
    ]
    calls = [[random(2, 2, 8, 16)], [random(1, 2, 4, 4)]]
    check(g.model(*outputs), *calls, run=interpreted, reference=reference_evaluator)


@pytest.mark.parametrize("opset", [7, 9, 10, 11])
def test_resize_in_old_opsets(opset):
    g = Graph(opset)
    x = image_input(g, 2, 2)

    def resized(scales, mode):
        if opset == 7:
            return g.Upsample(x, scales=scales.tolist(), mode=mode)
        if opset == 11:
            return g.Resize(
                x, floats(), scales, mode=mode, coordinate_transformation_mode="tf_half_pixel_for_nn"
            )
        return g.node("Upsample" if opset == 9 else "Resize", x, scales, mode=mode)

    scales = [floats(1, 1, 2, 1.5)] + [floats(1, 1, 0.6, 3)] * (opset >= 10)
    outputs = [resized(each, mode) for each in scales for mode in ("nearest", "linear")]
    check(g.model(*outputs), [random(2, 2, 5, 3)], [random(1, 2, 7, 1)], run=interpreted)


def test_resize_leaves_alone_an_axis_whose_size_turns_out_to_stay():
    g = Graph(11)
    x = g.input("float32", ["n", "c", "h", "w"])
    centres = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "ceil"}
    outputs = [
        g.Resize(x, floats(), floats(), [2, 3, 4, 9], mode=m, **centres) for m in ("nearest", "linear")
    ]
    check(g.model(*outputs), [random(2, 3, 4, 5)], run=interpreted)


def test_resize_by_scales_that_arrive_or_come_from_shapes():
    g = Graph(15)
    x, other, scales = image_input(g, 2, 2), g.input("float32", ["a", "b"]), g.input("float32", [4])
    ratios = g.Div(g.Cast(g.Shape(other), to=1), g.Cast(g.Shape(x, start=2), to=1))
    outputs = [
        g.Resize(x, None, g.Concat(floats(1, 1), ratios, axis=0), mode="linear"),
        g.Resize(x, None, scales, mode="cubic"),
    ]
    poisoned = random(2, 2, 5, 3)
    poisoned[1] = np.nan  # The other image must not see it.
    calls = [
        [poisoned, random(9, 7), floats(1, 1, 2, 1.5)],
        [random(1, 2, 7, 8), random(3, 8), floats(1, 1, 0.5, 1)],
    ]
    check(g.model(*outputs), *calls, run=interpreted)


def test_compiled_resizes_break_ties_as_onnx_runtime_does():
    g = Graph()
    x, other = g.input("float32", ["n"]), g.input("float32", ["m"])
    modes = [
        ("half_pixel", "round_prefer_floor"),
        ("asymmetric", "round_prefer_ceil"),
        ("asymmetric", "floor"),
    ]
    outputs = [
        g.Resize(x, None, *target, coordinate_transformation_mode=coordinates, nearest_mode=rounding)
        for coordinates, rounding in modes
        for target in ([floats(1.2)], [floats(0.7)], [floats(3)], [None, g.Shape(other)])
    ]
    check(g.model(*outputs), *([random(n), random(m)] for n in range(10, 60, 3) for m in range(5, 90, 7)))


def test_resized_sizes_round_as_float32_does():
    g = Graph()
    x = g.input("float32", ["n"])
    outputs = [g.Shape(g.Resize(x, None, floats(scale))) for scale in (*SCALES, 1 / 300, 0.9, 1.1, 1 / 7)]
    check(g.model(*outputs), *([random(n)] for n in (*range(300, 340), 90 * 7, 900, 2100)), run=interpreted)


@pytest.mark.parametrize("seed", SEEDS)
def test_recurrent_layers(seed):
    draw = seeded.Random(seed)
    g, (name, gates, functions) = (
        Graph(draw.choice([7, 14, 22])),
        [("LSTM", 4, 3), ("GRU", 3, 2), ("RNN", 1, 1)][seed % 3],
    )
    attributes = {"direction": draw.choice(["forward", "reverse", "bidirectional"]), "hidden_size": 3}
    count = 2 if attributes["direction"] == "bidirectional" else 1
    x, lengths = g.input("float32", ["time", "batch", 4]), g.input("int32", ["batch"])
    state = g.input("float32", [count, "batch", 3])
    optional = [random(count, gates * 6), lengths, state]
    if name == "LSTM":
        optional += [g.Neg(state), random(count, 9)]
        attributes["input_forget"] = draw.randrange(2)
    if name == "GRU":
        attributes["linear_before_reset"] = draw.randrange(2)
    if draw.random() < 0.3:
        attributes["clip"] = 0.7
    if draw.random() < 0.4:
        attributes["activations"] = draw.choices(
            ["Sigmoid", "Tanh", "Softsign", "HardSigmoid"], k=count * functions
        )
        attributes |= {"activation_alpha": [0.3] * 6, "activation_beta": [0.4] * 6}
    weights = random(count, gates * 3, 4), random(count, gates * 3, 3, seed=1)
    given = [each if draw.random() < 0.7 else None for each in optional]
    outputs = g.node(name, x, *weights, *given, outputs=3 if name == "LSTM" else 2, **attributes)
    calls = [
        [random(max(each), len(each), 4), np.array(each, np.int32), random(count, len(each), 3)]
        for each in ([4, 1, 0, 3], [1])
    ]
    check(g.model(*outputs), *calls, run=interpreted)


def test_norms():
    g = Graph(21)
    x = g.input("float32", ["n", 6, "h", 4])
    scale, bias, mean, variance = random(6), random(6, seed=1), random(6, seed=2), abs(random(6, seed=3))
    outputs = [
        g.BatchNormalization(x, scale, bias, mean, variance, epsilon=0.1),
        g.InstanceNormalization(x, scale, bias),
        g.GroupNormalization(x, scale, bias, num_groups=2),
        *g.LayerNormalization(x, random(4), random(4, seed=1), outputs=3),
        g.SimplifiedLayerNormalization(x, random(4), epsilon=0.01),
        g.LRN(x, size=3, alpha=0.5),
        g.LpNormalization(x, axis=1, p=1),
        g.LpNormalization(x),
        g.MeanVarianceNormalization(x),
    ]
    check(g.model(*outputs), [random(2, 6, 3, 4)], [random(1, 6, 1, 4)], run=interpreted)


def test_norms_of_old_opsets():
    g = Graph(7)
    x, parameters = g.input("float32", ["n", 3, 4]), [abs(random(3, 4, seed=i)) for i in range(4)]
    outputs = (
        g.BatchNormalization(x, *parameters, spatial=0),
        g.LayerNormalization(x, *parameters[:2], axis=1),
    )
    check(g.model(*outputs), [random(2, 3, 4)], run=interpreted)


def boxes(*shape, seed=0):
    """With whole coordinates, so that overlaps meet the thresholds exactly, and in any order."""
    return np.random.default_rng(seed).integers(0, 9, (*shape, 4)).astype(np.float32)


def detection_model():
    g = Graph(16)
    corners, scores = g.input("float32", ["n", "count", 4]), g.input("float32", ["n", 3, "count"])
    most, least = g.input("int64", [1]), g.input("float32", [1])
    return g.model(
        g.NonMaxSuppression(corners, scores, most, [0.25], least),
        g.NonMaxSuppression(corners, scores, most, [0.5], center_point_box=1),
    )


@pytest.mark.parametrize("run", sampled([interpreted, compiled], quick=[interpreted]))
def test_non_max_suppression(run):
    calls = [
        [boxes(images, count), random(images, 3, count).round(1), np.array([most]), floats(least)]
        for images, count, most, least in [
            (2, 40, 99, 0),
            (1, 30, 3, -9),
            (1, 9, 0, 0),
            (2, 9, 5, 9),
            (1, 1, 1, -9),
            (1, 0, 4, 0),
        ]
    ]
    check(detection_model(), *calls, run=run)


@pytest.mark.parametrize("run", sampled([interpreted, compiled], quick=[interpreted]))
@pytest.mark.parametrize("opset", [10, 16])
def test_regions(opset, run):
    g = Graph(opset)
    x, regions = image_input(g, 3, 2), g.input("float32", ["count", 5])
    corners, numbers = g.Slice(regions, [1], [5], [1]), g.Cast(g.Gather(regions, 0, axis=1), to=7)
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    outputs = [
        g.RoiAlign(x, corners, numbers, mode=mode, sampling_ratio=samples, **bins)
        for mode, samples in [("avg", 0), ("max", 0), ("max", 2)]
    ]
    outputs.append(g.MaxRoiPool(x, regions, pooled_shape=[2, 3], spatial_scale=0.5))
    given = floats(
        [0, 1, 2, 13, 9], [1, -7, -3, 5, 30], [1, 4, 4, 4, 4], [0, 40, 40, 50, 50], [1, 0.5, 3, 7.2, 11]
    )
    check(g.model(*outputs), [random(2, 3, 6, 7), given], [random(2, 3, 1, 2), given[:1]], run=run)


def test_deformable_convolution():
    g = Graph(19)
    x = g.input("float32", ["n", 4, 5, 6])
    offsets, mask = g.input("float32", ["n", 24, 3, 3]), g.input("float32", ["n", 12, 3, 3])
    attributes = {"group": 2, "offset_group": 2, "pads": [1, 0, 0, 1], "strides": [2, 1], "dilations": [1, 2]}
    y = g.DeformConv(x, random(6, 2, 2, 3), offsets, random(6), mask, **attributes)
    check(g.model(y), [random(2, 4, 5, 6), 2 * random(2, 24, 3, 3), random(2, 12, 3, 3)], run=interpreted)


def test_a_vocoder_compiled():
    g = Graph(17)
    x = g.input("float32", ["time", "batch", 8])
    y = g.LSTM(x, random(2, 32, 8), random(2, 32, 8, seed=1), hidden_size=8, direction="bidirectional")
    y = g.Reshape(g.Transpose(y, perm=[2, 1, 3, 0]), [0, 16, -1])
    y = g.ConvTranspose(y, random(16, 1, 3), strides=[2], pads=[1, 1], output_padding=[1], group=16)
    y = g.ConvTranspose(y, random(16, 24, 6) / 8, random(24), strides=[3], pads=[2, 1])
    y = g.Conv(g.LeakyRelu(y), random(1, 24, 7) / 8, random(1), pads=[6, 6], dilations=[2])
    check(g.model(y), [random(9, 2, 8)], [random(1, 1, 8)])


def test_a_resize_between_convolutions_transposes_nothing(tmp_path):
    g = Graph()
    x = g.Transpose(g.input("float32", [1, "h", "w", 4]), perm=[0, 3, 1, 2])
    y = g.Relu(g.Conv(x, random(20, 4, 1, 1)))
    y = g.Add(*(g.Resize(y, None, floats(1, 1, 2, 1.5), mode=mode) for mode in ("nearest", "linear")))
    model = g.model(g.Transpose(g.Conv(y, random(2, 20, 2, 2) / 8, strides=[2, 1]), perm=[0, 2, 3, 1]))
    check(model, [random(1, 5, 6, 4)], [random(1, 1, 3, 4)])
    onnx.save(model, tmp_path / "model.onnx")
    fused = command("opt", tmp_path / "model.onnx", "--passes", "all")
    assert (fused.count("= gather "), fused.count("= copy ")) == (6, 0)
    assert (fused.count("= conv "), fused.count("= reduce ")) == (1, 1)  # The last has only two filters.


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "reason"),
    [
        ("Conv", [random(2, 4, 3)], {"strides": [0]}, "strides has 0"),
        ("Conv", [random(2, 4, 3)], {"pads": [1]}, "must have 2 numbers"),
        ("Conv", [random(2, 4, 3)], {"pads": [1, 1], "auto_pad": "VALID"}, "both auto_pad and pads"),
        ("Conv", [random(2, 4, 3)], {"kernel_shape": [2]}, "kernel_shape does not fit"),
        ("Conv", [random(2, 4, 3)], {"group": 0}, "in 0 groups"),
        ("Conv", [random(2, 3, 3)], {}, "channels"),
        ("ConvTranspose", [random(3, 16, 4)], {"strides": [2]}, "channels"),
        ("ConvTranspose", [random(4, 2, 3)], {"group": -1}, "groups"),
        ("MaxPool", [], {}, "lacks its attribute kernel_shape"),
        ("AveragePool", [], {"kernel_shape": [2], "auto_pad": "SAME"}, "auto_pad='SAME'"),
        (
            "AveragePool",
            [],
            {"kernel_shape": [2], "dilations": [2], "ceil_mode": 1, "count_include_pad": 1},
            "disagree",
        ),
        ("Resize", [], {}, "either scales or sizes"),
        ("Resize", [None, floats(1, 2)], {}, "2 scales for 3 axes"),
        ("Resize", [None, floats(1, 1, np.nan)], {}, "must be positive"),
        ("GroupNormalization", [random(4), random(4)], {"num_groups": 0}, "must be positive"),
        ("LSTM", [random(1, 8, 6), random(1, 8, 2)], {"hidden_size": 3}, "sizes that W has"),
        ("RNN", [random(1, 2, 6), random(1, 2, 2)], {"activations": ["Sine"]}, "activation 'Sine'"),
    ],
)
def test_refusals(operator, inputs, attributes, reason):
    g = Graph()
    model = g.model(g.node(operator, g.input("float32", ["n", 4, 6]), *inputs, **attributes))
    with pytest.raises(wootz.Error, match=f"{operator} in node .*{reason}"):
        interpreted(model)
