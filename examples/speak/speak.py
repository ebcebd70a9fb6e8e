"""Speaks phonemes into a WAV file, with a Piper voice."""

import argparse
import json
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import wootz

VOICES = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phonemes", help="in IPA, as from `espeak-ng -q --ipa -v en-us TEXT`")
    parser.add_argument("output", help="the WAV file to write")
    parser.add_argument("--seed", type=int, default=0, help="each gives a slightly different reading")
    arguments = parser.parse_args()

    config = json.loads(Path(hf_hub_download(VOICES, f"{VOICE}.json")).read_bytes())
    numbers = config["phoneme_id_map"]
    phonemes = " ".join(arguments.phonemes.split())
    if unknown := set(phonemes) - numbers.keys():
        parser.error(f"the voice has no phonemes {' '.join(sorted(unknown))}")
    # The voice was trained with marks at both ends, and a blank between neighbours.
    ids = [number for symbol in "_".join(f"^{phonemes}$") for number in numbers[symbol]]
    scales = [config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]

    voice = wootz.compile(hf_hub_download(VOICES, VOICE))
    voice.seed(arguments.seed)
    samples = voice(np.array([ids]), np.array([len(ids)]), np.array(scales, np.float32)).ravel()

    rate = config["audio"]["sample_rate"]
    with wave.open(arguments.output, "wb") as file:
        file.setparams((1, 2, rate, len(samples), "NONE", ""))
        file.writeframes((samples * 32767).astype(np.int16).tobytes())
    print(f"{arguments.output}: {len(samples) / rate:.1f} s")


if __name__ == "__main__":
    main()
