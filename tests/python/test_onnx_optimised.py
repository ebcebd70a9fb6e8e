"""Transformers as ONNX Runtime's two optimisers leave them."""

import downloads
import onnx
import onnxruntime
import pytest
from exhaustive import sampled
from huggingface_hub import hf_hub_download
from model_zoo import TEXTS, encoder, text
from onnx.helper import tensor_dtype_to_np_dtype
from onnx_models import check, compiled, interpreted
from onnx_zoo import trace_to_onnx
from onnxruntime.transformers.optimizer import optimize_model

pytestmark = pytest.mark.filterwarnings("ignore")  # Tracing warns of much.
CALLS = [text(*sizes) for sizes in TEXTS]


@pytest.fixture(scope="module", params=["bert", "gpt2"])
def traced(request, tmp_path_factory):
    model = encoder(request.param, use_cache=False).make_model()
    model.set_attn_implementation("eager")
    path = tmp_path_factory.mktemp("traced") / f"{request.param}.onnx"
    trace_to_onnx(model, CALLS, path)
    return path


def check_optimised(model, fused, run):
    assert {node.op_type for node in model.graph.node if node.domain} >= fused
    types = {port.name: port.type.tensor_type.elem_type for port in model.graph.input}
    feeds = [call | {"token_type_ids": call["input_ids"] % 2} for call in CALLS]
    calls = [
        [feed[name].numpy().astype(tensor_dtype_to_np_dtype(types[name])) for name in types] for feed in feeds
    ]
    check(model, *calls, run=run)


@pytest.mark.parametrize("run", sampled([interpreted, compiled], quick=[interpreted]))
def test_the_optimiser_for_transformers(traced, run):
    optimised = optimize_model(str(traced), model_type=traced.stem, opt_level=0)
    check_optimised(optimised.model, {"SkipLayerNormalization"}, run)


@pytest.mark.exhaustive
def test_a_published_encoder_whose_attention_and_embeddings_are_fused():
    downloads.skip_if_asked()
    optimised = optimize_model(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), opt_level=0)
    check_optimised(optimised.model, {"Attention", "EmbedLayerNormalization", "BiasGelu"}, compiled)


@pytest.mark.parametrize("run", sampled([interpreted, compiled], quick=[interpreted]))
def test_the_file_that_a_session_saves(traced, run, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    onnxruntime.InferenceSession(traced, options)
    check_optimised(onnx.load(tmp_path / "saved.onnx"), {"FusedMatMul"}, run)
