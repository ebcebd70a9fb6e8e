"""Compiles a multilingual Whisper and its tokenizer to whisper.wootz: export_whisper.py [NAME OR FOLDER]."""

import sys
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

import wootz


class Cache(nn.Module):
    """One layer's keys and values. Written buffers are state, which entry points share by name."""

    keys: Tensor
    values: Tensor

    def __init__(self, config: Any, length: int) -> None:
        super().__init__()
        heads = config.decoder_attention_heads
        self.register_buffer("keys", torch.zeros(1, heads, length, config.d_model // heads))
        self.register_buffer("values", torch.zeros_like(self.keys))

    def heads(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, -1, (self.keys.shape[1], -1)).transpose(1, 2)

    def attend(self, attention: Any, x: Tensor, mask: Tensor | None = None) -> Any:
        mixed = scaled_dot_product_attention(self.heads(attention.q_proj(x)), self.keys, self.values, mask)
        return attention.out_proj(mixed.transpose(1, 2).flatten(2))


def caches(config: Any, length: int) -> Any:
    return nn.ModuleList(Cache(config, length) for _ in range(config.decoder_layers))


class Listen(nn.Module):
    """From 30 seconds of samples to the keys and values of cross-attention."""

    def __init__(self, whisper: Any, features: Any) -> None:
        super().__init__()
        self.encoder, self.layers = whisper.model.encoder, whisper.model.decoder.layers
        self.audio = caches(whisper.config, whisper.config.max_source_positions)
        self.window, self.hop = torch.hann_window(features.n_fft), features.hop_length
        self.filters = torch.tensor(features.mel_filters.T, dtype=torch.float32)

    def forward(self, samples: Tensor) -> None:
        spectrum = torch.stft(samples, len(self.window), self.hop, window=self.window, return_complex=True)
        mel = (self.filters @ spectrum[:, :-1].abs() ** 2).clamp(min=1e-10).log10()
        encoded = self.encoder((torch.maximum(mel, mel.max() - 8)[None] + 4) / 4).last_hidden_state
        for layer, cache in zip(self.layers, self.audio, strict=True):
            cache.keys.copy_(cache.heads(layer.encoder_attn.k_proj(encoded)))
            cache.values.copy_(cache.heads(layer.encoder_attn.v_proj(encoded)))


class Step(nn.Module):
    """From a token and its position to the next token."""

    def __init__(self, whisper: Any) -> None:
        super().__init__()
        config, settings = whisper.config, whisper.generation_config
        self.decoder, self.head = whisper.model.decoder, whisper.proj_out
        self.audio = caches(config, config.max_source_positions)
        self.text = caches(config, config.max_target_positions)
        # What may follow each position: the language, the task, "no timestamps", a first word, any word.
        self.allowed = torch.zeros(5, config.vocab_size, dtype=torch.bool)
        self.allowed[0, list(settings.lang_to_id.values())] = True
        self.allowed[1, settings.task_to_id["transcribe"]] = True
        self.allowed[2, settings.no_timestamps_token_id] = True
        self.allowed[3:] = True
        self.allowed[3:, settings.suppress_tokens] = False
        self.allowed[3, settings.begin_suppress_tokens] = False

    def forward(self, token: Tensor, position: Tensor) -> Tensor:
        positions = self.decoder.embed_positions.weight
        x = (self.decoder.embed_tokens(token) + positions[position])[None]
        seen = torch.arange(len(positions))[None] <= position
        for layer, text, audio in zip(self.decoder.layers, self.text, self.audio, strict=True):
            normed = layer.self_attn_layer_norm(x)
            text.keys.index_copy_(2, position, text.heads(layer.self_attn.k_proj(normed)))
            text.values.index_copy_(2, position, text.heads(layer.self_attn.v_proj(normed)))
            x = x + text.attend(layer.self_attn, normed, seen)
            x = x + audio.attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x))
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        logits = self.head(self.decoder.layer_norm(x))[0]
        return torch.where(self.allowed[position.clamp(max=4)], logits, -torch.inf).argmax(-1)


def main(name: str = "openai/whisper-tiny") -> None:
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32).eval()
    features = transformers.WhisperFeatureExtractor.from_pretrained(name)
    wootz.compile(
        {"listen": Listen(whisper, features), "step": Step(whisper)},
        {"listen": (torch.zeros(features.n_samples),), "step": (torch.tensor([0]), torch.tensor([0]))},
        tokenizer=name,
        target="native",
    ).save("whisper.wootz")


if __name__ == "__main__":
    main(*sys.argv[1:])
