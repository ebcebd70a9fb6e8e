"""Models of `transformers` as GGUF, with the names, keys and row order that llama.cpp expects."""

import json
from typing import Any

import gguf
import numpy as np
from gguf import TokenType
from numpy.typing import NDArray

from bench.llm.files import Contents, Keys, Tensor

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "mistral": gguf.MODEL_ARCH.LLAMA,
    "mixtral": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
    "qwen3_moe": gguf.MODEL_ARCH.QWEN3MOE,
    "gemma3_text": gguf.MODEL_ARCH.GEMMA3,
    "gemma4_text": gguf.MODEL_ARCH.GEMMA4,
    "ministral3": gguf.MODEL_ARCH.MISTRAL3,
    "phi3": gguf.MODEL_ARCH.PHI3,
    "granite": gguf.MODEL_ARCH.GRANITE,
    "gpt_oss": gguf.MODEL_ARCH.GPT_OSS,
}
# Architectures whose RoPE turns each element with its neighbour.
INTERLEAVED = {"llama", "mistral3", "granite"}
# Parameters whose names do not end as GGUF's do.
RENAMED = {
    "layer_scalar": "layer_scalar.weight",
    "experts.gate_up_proj": "experts.gate_up_proj.weight",
    "experts.down_proj": "experts.down_proj.weight",
    "experts.gate_up_proj_bias": "experts.gate_up_proj.bias",
    "experts.down_proj_bias": "experts.down_proj.bias",
    "self_attn.sinks": "self_attn.sinks.weight",
    "router.scale": "router.proj.scale",
    "router.per_expert_scale": "experts.down_proj.scale",
}


def architecture_of(model: Any) -> str:
    return gguf.MODEL_ARCH_NAMES[ARCHITECTURES[model.config.model_type]]


def tensor_names(model: Any) -> dict[str, str]:
    """From each name in the model's state to its name in the file."""
    config = model.config
    table = gguf.get_tensor_name_map(ARCHITECTURES[config.model_type], config.num_hidden_layers)
    names = {}
    for name in model.state_dict():
        if name == "lm_head.weight" and config.tie_word_embeddings:
            continue
        usual = next(
            (name.removesuffix(old) + new for old, new in RENAMED.items() if name.endswith(old)), name
        )
        stem, ending = usual.rsplit(".", 1)
        if stem.endswith("experts.gate_up_proj"):  # Few tables have it.
            names[name] = f"blk.{stem.split('.')[2]}.ffn_gate_up_exps.{ending}"
        else:
            names[name] = f"{table.get_name(stem)}.{ending}"
    return names


def rope_keys(rope: dict[str, Any]) -> Keys:
    keys: Keys = {"rope.freq_base": float(rope["rope_theta"])}
    if rope["rope_type"] in ("linear", "yarn"):
        keys |= {"rope.scaling.type": rope["rope_type"], "rope.scaling.factor": float(rope["factor"])}
    if rope["rope_type"] in ("yarn", "longrope"):
        keys["rope.scaling.original_context_length"] = rope["original_max_position_embeddings"]
    return keys


def rope_divisors(rope: dict[str, Any], frequencies: Any) -> Tensor:
    """By how much the model's frequencies are slower than plain ones."""
    plain = rope["rope_theta"] ** -(np.arange(len(frequencies)) / len(frequencies))
    return Tensor.of(plain / np.maximum(frequencies.double().numpy(), plain / 1e30))


def one_or_each(values: list[int]) -> int | list[int]:
    return values[0] if len(set(values)) == 1 else values


def gemma4_keys(model: Any) -> Keys:
    config = model.config
    sliding_head = model.model.layers[config.layer_types.index("sliding_attention")].self_attn.head_dim
    keys = {
        "attention.key_length_swa": sliding_head,
        "attention.value_length_swa": sliding_head,
        "rope.dimension_count_swa": sliding_head,
        "attention.sliding_window_pattern": [kind == "sliding_attention" for kind in config.layer_types],
        "attention.shared_kv_layers": config.num_kv_shared_layers,
        "embedding_length_per_layer_input": config.hidden_size_per_layer_input,
    }
    if config.enable_moe_block:
        keys["expert_count"] = config.num_experts
        keys["expert_used_count"] = config.top_k_experts
        keys["expert_feed_forward_length"] = config.moe_intermediate_size
    return keys


def own_keys(model: Any) -> Keys:
    """Those that only its family has."""
    config, rope = model.config, model.config.rope_parameters
    match config.model_type:
        case "gemma4_text":
            return gemma4_keys(model)
        case "mixtral" | "qwen3_moe":
            experts, _, inner = model.model.layers[0].mlp.experts.down_proj.shape
            keys = {"expert_count": experts, "expert_used_count": config.num_experts_per_tok}
            return keys | ({"expert_feed_forward_length": inner} if config.model_type == "qwen3_moe" else {})
        case "gpt_oss":
            return {
                "expert_count": config.num_local_experts,
                "expert_used_count": config.num_experts_per_tok,
                "expert_feed_forward_length": config.intermediate_size,
                "attention.sliding_window": config.sliding_window,
            } | ({"rope.scaling.yarn_truncate": True} if rope["truncate"] else {})
        case "ministral3":
            return {
                "rope.scaling.yarn_log_multiplier": rope["mscale_all_dim"],
                "attention.temperature_scale": rope["llama_4_scaling_beta"],
            }
        case "phi3":
            return {
                "rope.dimension_count": 2 * len(model.model.rotary_emb.inv_freq),
                "rope.scaling.attn_factor": model.model.rotary_emb.attention_scaling,
                "attention.sliding_window": config.sliding_window or 0,
            }
        case "granite":
            return {
                "attention.scale": config.attention_multiplier,
                "embedding_scale": config.embedding_multiplier,
                "residual_scale": config.residual_multiplier,
                "logit_scale": config.logits_scaling,
            }
    return {}


def pair_neighbours(rows: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Puts side by side the rows that rope turns together, as Meta's checkpoints had them."""
    return rows.reshape(-1, 2, head_size // 2, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)


def convert(model: Any, tokenizer: Keys) -> Contents:
    """In float32."""
    config, layers = model.config, model.model.layers
    architecture = architecture_of(model)
    head_size, heads = layers[-1].self_attn.head_dim, config.num_attention_heads
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    keys = rope_keys(rope) | {
        "block_count": len(layers),
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": one_or_each(
            [getattr(layer.mlp, "intermediate_size", config.intermediate_size) for layer in layers]
        ),
        "attention.head_count": heads,
        "attention.head_count_kv": one_or_each(
            [heads // layer.self_attn.num_key_value_groups for layer in layers]
        ),
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "attention.key_length": head_size,
        "attention.value_length": head_size,
        "rope.dimension_count": head_size,
    }
    if architecture in ("gemma3", "gemma4"):
        keys["attention.sliding_window"] = config.sliding_window
        keys["rope.freq_base_swa"] = float(config.rope_parameters["sliding_attention"]["rope_theta"])
        keys["final_logit_softcapping"] = float(config.final_logit_softcapping or 0)

    keys |= own_keys(model)

    tensors = {}
    if rope["rope_type"] == "longrope":
        for length in ("short", "long"):
            tensors[f"rope_factors_{length}.weight"] = Tensor.of(np.array(rope[f"{length}_factor"]))
    if rope["rope_type"] == "llama3":
        tensors["rope_freqs.weight"] = rope_divisors(rope, model.model.rotary_emb.inv_freq)
    if architecture == "gemma4":
        tensors["rope_freqs.weight"] = rope_divisors(rope, model.model.rotary_emb.full_attention_inv_freq)
    state = model.state_dict()
    for theirs, name in tensor_names(model).items():
        values = state[theirs].float().numpy()
        if architecture in INTERLEAVED and name.split(".")[-2] in ("attn_q", "attn_k"):
            values = pair_neighbours(values, head_size)
        if architecture == "gemma3" and name.endswith("norm.weight"):
            values = values + 1
        if (
            architecture == "gpt-oss" and "_exps" in name
        ):  # It holds them transposed, and gate and up in turn.
            values = values.swapaxes(1, -1)
            if "gate_up" in name:
                values = np.concatenate([values[:, ::2], values[:, 1::2]], axis=1)
        if "gate_up_exps" in name and architecture != "gemma4":
            for part, half in zip(("gate", "up"), np.split(values, 2, axis=1), strict=True):
                tensors[name.replace("gate_up", part)] = Tensor.of(half)
        else:
            tensors[name] = Tensor.of(values)
    return Contents(architecture, keys, tokenizer, tensors)


def byte_level_tokenizer(tokenizer: Any, pre_tokenizer: str) -> Keys:
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    types = [TokenType.NORMAL] * len(tokens)
    for token, added in tokenizer.added_tokens_decoder.items():
        types[token] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": pre_tokenizer,
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [kind.value for kind in types],
        "tokenizer.ggml.merges": [" ".join(pair) for pair in merges],
        "tokenizer.ggml.bos_token_id": tokenizer.bos_token_id,
        "tokenizer.ggml.eos_token_id": tokenizer.eos_token_id,
        "tokenizer.ggml.add_bos_token": tokenizer.encode("") == [tokenizer.bos_token_id],
        "tokenizer.chat_template": tokenizer.chat_template,
    }


def smollm2(size: str) -> Contents:
    import transformers

    name = SMOLLM2.replace("135M", size)
    tokenizer = byte_level_tokenizer(transformers.AutoTokenizer.from_pretrained(name), "smollm")
    return convert(transformers.AutoModelForCausalLM.from_pretrained(name), tokenizer)
