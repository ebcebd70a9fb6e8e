"""Models of `transformers` and `timm`, each with the calls on which to compare it with eager PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from exports import random
from torch.utils import _pytree as pytree


@dataclass
class Case:
    make_model: Callable
    make_inputs: Callable  # From sizes to keyword arguments.
    sizes: list  # The first are exported. An axis is dynamic if these make it differ.

    def calls(self):
        return [self.make_inputs(*sizes) for sizes in self.sizes]

    def dynamic_shapes(self):
        calls = self.calls()
        return {
            name: {
                axis: torch.export.Dim.DYNAMIC
                for axis, extent in enumerate(example.shape)
                if any(call[name].shape[axis] != extent for call in calls)
            }
            for name, example in calls[0].items()
        }

    def export(self, model):
        with torch.no_grad():
            return torch.export.export(model, (), self.calls()[0], dynamic_shapes=self.dynamic_shapes())


def relative_error(actual, expected):
    """The largest relative L2 error of any tensor. Not finite if one has NaN, or is only zeros."""
    errors = []
    for ours, right in zip(pytree.tree_leaves(actual), pytree.tree_leaves(expected), strict=True):
        assert (ours.shape, ours.dtype) == (right.shape, right.dtype)
        errors.append((ours.double() - right.double()).norm() / right.double().norm())
    return torch.stack(errors).max().item()


# Inputs


def token_ids(batch, length):
    return torch.randint(3, 99, (batch, length), generator=torch.Generator().manual_seed(length))


def text(batch, length):
    """Rows of different lengths, the first of them full."""
    mask = (torch.arange(length) < torch.linspace(length, 1, batch).long()[:, None]).long()
    return {"input_ids": token_ids(batch, length), "attention_mask": mask}


def unpadded_text(batch, length):
    return {"input_ids": token_ids(batch, length)}


def translation(batch, length, answer):
    return text(batch, length) | {"decoder_input_ids": token_ids(batch, answer)}


def images(batch, height, width, name="pixel_values"):
    return {name: random(batch, 3, height, width)}


def waves(batch, samples):
    return {"input_values": random(batch, samples)}


def floats(name):
    return lambda *shape: {name: random(*shape)}


# Models


def stirred(model):
    """Many weights start at zero, or so small that a fault in their branch would not show."""
    with torch.no_grad():
        for weight in model.parameters():
            weight += torch.randn_like(weight) * (
                0.1 if weight.dim() < 2 else 0.5 * weight[0].numel() ** -0.5
            )
        for name, statistic in model.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                statistic += torch.rand_like(statistic) * 0.2
    return model.eval()


def small(kind, head="AutoModel", **settings):
    def make():
        import transformers

        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **settings)
        config.use_cache = False
        factory = getattr(transformers, head)
        return stirred(getattr(factory, "from_config", factory)(config))

    return make


def small_timm(name, **settings):
    def make():
        import timm

        torch.manual_seed(0)
        return stirred(timm.create_model(name, num_classes=10, **settings))

    return make


def pretrained(name, head="AutoModel", **settings):
    def make():
        import transformers

        return getattr(transformers, head).from_pretrained(name, **settings).eval()

    return make


def pretrained_timm(name):
    def make():
        import timm

        return timm.create_model(f"hf-hub:{name}", pretrained=True).eval()

    return make


LAYER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 48}
WORDS = {"vocab_size": 99, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
BOTH_HALVES = {"d_model": 32} | {
    f"{half}_{name}": value
    for half in ("encoder", "decoder")
    for name, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 48}.items()
}
BACKBONE = {
    "model_type": "resnet",
    "embedding_size": 8,
    "hidden_sizes": [16, 32],
    "depths": [1, 1],
    "out_indices": [1, 2],
}
WAVE_FILTERS = {
    "conv_dim": [16, 16],
    "conv_stride": [5, 2],
    "conv_kernel": [10, 3],
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
}
TEXTS = [(2, 9), (1, 2), (3, 70)]
TRANSLATIONS = [(2, 9, 5), (1, 3, 1), (3, 70, 18)]
WAVES = [(2, 400), (1, 171), (3, 1003)]


def encoder(kind, sizes=TEXTS, inputs=text, **settings):
    return Case(small(kind, **LAYER | WORDS | settings), inputs, sizes)


def decoder(kind, sizes=TEXTS, inputs=text, **settings):
    return Case(small(kind, "AutoModelForCausalLM", **LAYER | WORDS | settings), inputs, sizes)


def batches(side):
    return [(2, side, side), (1, side, side), (3, side, side)]


def vision(kind, sizes, head="AutoModel", **settings):
    return Case(small(kind, head, **settings), images, sizes)


def classifier(name, sizes, **settings):
    return Case(small_timm(name, **settings), partial(images, name="x"), sizes)


ANY_IMAGE = [(2, 64, 96), (1, 71, 67), (3, 96, 80)]

SMALL = {
    # Text: kinds of position, windows and mixing.
    "deberta-v2": encoder(
        "deberta-v2", relative_attention=True, position_buckets=16, pos_att_type=["p2c", "c2p"]
    ),
    "mpnet": encoder("mpnet"),
    "modernbert": encoder(
        "modernbert", num_hidden_layers=2, local_attention=8, cls_token_id=1, sep_token_id=2
    ),
    "convbert": encoder("convbert", embedding_size=32),
    "bloom": Case(small("bloom", hidden_size=32, n_layer=1, n_head=4, **WORDS), text, TEXTS),
    "gptj": Case(small("gptj", n_embd=32, n_layer=1, n_head=4, rotary_dim=4, **WORDS), text, TEXTS),
    "gemma2": decoder("gemma2", num_hidden_layers=2, sliding_window=5, **GROUPED),
    "bart": Case(small("bart", **BOTH_HALVES, **WORDS), translation, TRANSLATIONS),
    "xlnet": Case(
        small("xlnet", d_model=32, n_layer=1, n_head=4, d_inner=48, **WORDS), text, [(2, 9), (3, 70)]
    ),
    "longt5": Case(
        small("longt5", d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4, local_radius=3, **WORDS),
        translation,
        [(2, 9, 5), (3, 9, 18)],
    ),
    # Text: mixtures of experts.
    "mixtral": decoder("mixtral", num_local_experts=4, **GROUPED),
    "deepseek-v3": decoder(
        "deepseek_v3",
        num_key_value_heads=4,
        first_k_dense_replace=0,
        moe_intermediate_size=16,
        n_routed_experts=8,
        n_group=2,
        topk_group=1,
        num_experts_per_tok=2,
        q_lora_rank=16,
        kv_lora_rank=16,
        qk_rope_head_dim=4,
        qk_nope_head_dim=8,
        v_head_dim=8,
    ),
    "gpt-oss": decoder("gpt_oss", num_local_experts=4, num_experts_per_tok=2, sliding_window=5, **GROUPED),
    # Text: state spaces and recurrences. Their Python loops fix the length.
    "mamba": decoder("mamba", [(2, 5), (3, 5)], state_size=4),
    "mamba2": decoder(
        "mamba2", [(2, 7), (3, 7)], num_heads=4, head_dim=16, n_groups=2, state_size=4, chunk_size=4
    ),
    "rwkv": decoder("rwkv", [(2, 4), (3, 4)], unpadded_text, num_hidden_layers=2, rescale_every=0),
    "lfm2": decoder(
        "lfm2", num_hidden_layers=2, num_key_value_heads=2, layer_types=["conv", "full_attention"]
    ),
    "jamba": decoder(
        "jamba",
        [(2, 5), (3, 5)],
        num_hidden_layers=2,
        num_key_value_heads=2,
        num_experts=4,
        attn_layer_period=2,
        attn_layer_offset=1,
        mamba_d_state=4,
    ),
    "recurrent-gemma": decoder(
        "recurrent_gemma", [(2, 5), (3, 5)], num_hidden_layers=2, block_types=["recurrent", "attention"]
    ),
    # Vision.
    "swin": vision(
        "swin", batches(32), image_size=32, embed_dim=16, depths=[2, 1], num_heads=[2, 4], window_size=4
    ),
    "beit": vision(
        "beit", batches(32), image_size=32, patch_size=8, use_relative_position_bias=True, **LAYER
    ),
    "convnext-v2": vision("convnextv2", ANY_IMAGE, num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]),
    "segformer": vision(
        "segformer",
        ANY_IMAGE,
        "AutoModelForSemanticSegmentation",
        num_encoder_blocks=2,
        depths=[1, 1],
        hidden_sizes=[8, 16],
        num_attention_heads=[1, 2],
        decoder_hidden_size=16,
    ),
    "deformable-detr": vision(
        "deformable_detr",
        batches(32),
        "AutoModelForObjectDetection",
        backbone_config=BACKBONE,
        num_feature_levels=2,
        num_queries=5,
        **BOTH_HALVES | {"decoder_layers": 2},
    ),
    "rt-detr": vision(
        "rt_detr",
        [(2, 32, 32)],
        backbone_config=BACKBONE | {"model_type": "rt_detr_resnet"},
        encoder_in_channels=[16, 32],
        feat_strides=[4, 8],
        encode_proj_layers=[1],
        encoder_hidden_dim=32,
        decoder_in_channels=[32, 32],
        num_feature_levels=2,
        num_queries=5,
        num_labels=3,
        **BOTH_HALVES,
    ),
    "dpt": vision(
        "dpt",
        batches(32),
        "AutoModelForSemanticSegmentation",
        image_size=32,
        patch_size=8,
        backbone_out_indices=[0, 1],
        neck_hidden_sizes=[8, 16],
        reassemble_factors=[2, 1],
        fusion_hidden_size=8,
        use_auxiliary_head=False,
        **LAYER | {"num_hidden_layers": 2},
    ),
    "swin2sr": vision(
        "swin2sr",
        batches(16),
        "Swin2SRForImageSuperResolution",
        embed_dim=8,
        depths=[2],
        num_heads=[2],
        window_size=4,
    ),
    "videomae": Case(
        small("videomae", image_size=16, patch_size=8, num_frames=4, **LAYER),
        floats("pixel_values"),
        [(2, 4, 3, 16, 16), (3, 4, 3, 16, 16)],
    ),
    "clip": Case(
        small("clip", text_config=LAYER | WORDS, vision_config=LAYER | {"image_size": 32, "patch_size": 8}),
        lambda batch, length, pictures: text(batch, length) | images(pictures, 32, 32),
        [(2, 9, 3), (3, 70, 1)],
    ),
    "efficientnet": classifier("test_efficientnet", ANY_IMAGE),
    "nfnet": classifier("test_nfnet", ANY_IMAGE),
    "mlp-mixer": classifier("mixer_s16_224", batches(32), img_size=32),
    "xcit": classifier("xcit_nano_12_p16_224", batches(32), depth=1, cls_attn_layers=1),
    "eva02": classifier("eva02_tiny_patch14_224", batches(42), img_size=42, depth=1),
    "levit": classifier("levit_128s", batches(64), img_size=64, depth=(1, 1, 1)),
    "halonet": classifier("halonet26t", [(2, 256, 256), (1, 256, 256)]),
    "sequencer": classifier(
        "sequencer2d_s",
        batches(28),
        img_size=28,
        layers=(1, 1, 1, 1),
        embed_dims=(16, 16, 16, 16),
        hidden_sizes=(8, 8, 8, 8),
    ),
    "ghostnet": classifier("ghostnet_050", batches(32)),
    # Audio.
    "wav2vec2": Case(small("wav2vec2", **LAYER, **WAVE_FILTERS), waves, WAVES),
    "wavlm": Case(small("wavlm", **LAYER, **WAVE_FILTERS), waves, [(2, 400), (3, 1003)]),
    "conformer": Case(small("wav2vec2-conformer", **LAYER, **WAVE_FILTERS), waves, WAVES),
    "spectrogram-transformer": Case(
        small("audio-spectrogram-transformer", max_length=36, num_mel_bins=26, **LAYER),
        floats("input_values"),
        [(2, 36, 26), (1, 36, 26)],
    ),
    "hifi-gan": Case(
        small(
            "speecht5_hifigan",
            "SpeechT5HifiGan",
            model_in_dim=8,
            upsample_initial_channel=16,
            upsample_rates=[4, 2],
            upsample_kernel_sizes=[8, 4],
            resblock_kernel_sizes=[3],
            resblock_dilation_sizes=[[1, 3]],
        ),
        floats("spectrogram"),
        [(2, 9, 8), (1, 2, 8), (3, 70, 8)],
    ),
    "moonshine": Case(
        small(
            "moonshine",
            hidden_size=32,
            intermediate_size=48,
            encoder_num_hidden_layers=1,
            decoder_num_hidden_layers=1,
            encoder_num_attention_heads=2,
            decoder_num_attention_heads=2,
            **WORDS,
        ),
        lambda batch, samples, length: (
            waves(batch, samples) | {"decoder_input_ids": token_ids(batch, length)}
        ),
        [(2, 3000, 5), (1, 5001, 1)],
    ),
    "dac": Case(
        small(
            "dac",
            encoder_hidden_size=4,
            downsampling_ratios=[4],
            decoder_hidden_size=8,
            n_codebooks=2,
            codebook_size=16,
        ),
        floats("input_values"),
        [(2, 1, 64), (3, 1, 64)],
    ),
}

PRETRAINED = {
    "distilbert": Case(pretrained("distilbert/distilbert-base-uncased"), text, [(2, 9), (1, 1), (3, 150)]),
    "resnet18": Case(
        pretrained_timm("timm/resnet18.a1_in1k"), partial(images, name="x"), [(2, 224, 224), (1, 161, 203)]
    ),
    "t5": Case(
        pretrained("google-t5/t5-small", "AutoModelForSeq2SeqLM", use_cache=False), translation, TRANSLATIONS
    ),
    "dinov2": Case(pretrained("facebook/dinov2-small"), images, [(2, 224, 224), (1, 224, 224)]),
    "detr": Case(
        pretrained("facebook/detr-resnet-50", "AutoModelForObjectDetection"),
        images,
        [(2, 256, 320), (1, 301, 203)],
    ),
}
