"""Models that Wootz is not tuned on. They show whether its lead carries over, so never profile them."""

from typing import Any

from bench.models import Model, masked_tokens, numbers, quiet_transformers, whole_model

# With their fused attention, T5 and Swin cannot be converted to ONNX.
UNFUSED = {"attn_implementation": "eager"}


def t5_encoder(checkpoint: str) -> Any:
    return quiet_transformers().T5EncoderModel.from_pretrained(checkpoint, **UNFUSED)


def swin(checkpoint: str) -> Any:
    return quiet_transformers().AutoModelForImageClassification.from_pretrained(checkpoint, **UNFUSED)


def timm_classifier(checkpoint: str) -> Any:
    import timm

    return timm.create_model(f"hf-hub:{checkpoint}", pretrained=True)


SWIN = "microsoft/swin-tiny-patch4-window7-224"
EFFICIENTNET = "timm/efficientnet_b0.ra_in1k"

HELD_OUT = [
    Model("t5", "T5-small, 4 texts", t5_encoder, "google-t5/t5-small", masked_tokens, (4, 96)),
    Model("swin", "Swin-T, 2 images", swin, SWIN, numbers, (2, 3, 224, 224)),
    Model(
        "efficientnet",
        "EfficientNet-B0, 8 images",
        timm_classifier,
        EFFICIENTNET,
        numbers,
        (8, 3, 224, 224),
        kind="convnet",
    ),
    Model("wav2vec2", "wav2vec2, 3 clips", whole_model, "facebook/wav2vec2-base-960h", numbers, (3, 16000)),
]
