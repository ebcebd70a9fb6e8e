"""The programs of llama.cpp that scripts/llama_cpp.sh builds, and the search for their best setting."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

from bench.llm import peer
from bench.llm.cases import FOLDER
from bench.rounds import say


@dataclass(frozen=True)
class Setting:
    repacking: bool = True
    unified_cache: bool = True
    flash_attention: bool = True

    def __str__(self) -> str:
        return ", ".join(
            ("" if is_on else "no ") + name.replace("_", " ") for name, is_on in asdict(self).items()
        )


def command(program: str, model: Path, threads: int, setting: Setting, *more: object) -> list[str]:
    words = [
        FOLDER / f"llama_cpp_python-{peer.VERSION}" / "build" / "bin" / program,
        *("--model", model, "--threads", threads, "--flash-attn", "on" if setting.flash_attention else "off"),
        "--repack" if setting.repacking else "--no-repack",
        "--kv-unified" if setting.unified_cache else "--no-kv-unified",
        *more,
    ]
    return [str(word) for word in words]


def best_setting(program: str, threads: int, rate: Callable[[Setting], float]) -> Setting:
    """Turns off each switch in turn, and leaves it so if that is faster. Later runs read the result."""
    record = FOLDER / f"{program}-{peer.VERSION}-{threads}.json"
    if not record.exists():
        rates: dict[Setting, float] = {}
        best = Setting()
        for change in [{}, *({switch.name: False} for switch in fields(Setting))]:
            setting = replace(best, **change)
            rates[setting] = rate(setting)
            say(f"{program}, with {setting}: {rates[setting]:.1f} tokens/s")
            best = max(rates, key=rates.__getitem__)
        record.write_text(json.dumps(asdict(best)))
    return Setting(**json.loads(record.read_text()))
