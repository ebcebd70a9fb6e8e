"""complete_wheel.py WHEEL FOLDER copies a wheel there, and does what auditwheel has left undone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

from auditwheel.wheeltools import InWheel
from bundled_notices import copy_notices

# What libwootz_llm.a needs. Users of a wheel lack their development packages.
ARCHIVES = ["libpcre2-8.a", "libutf8proc.a"]


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def copy_archives(folder: Path) -> None:
    for name in ARCHIVES:
        shutil.copy(output_of(os.environ["CC"], f"-print-file-name={name}").strip(), folder)


def rename_openssl_symbols(libraries: Path) -> None:
    """libzip brings a libcrypto, whose symbols are global in the command.

    For a download, the command loads the system's libcurl and OpenSSL. Those would call this copy's functions
    wherever it has them, and their own newer ones elsewhere.
    """
    (crypto,) = libraries.glob("libcrypto-*")
    lines = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", crypto).split()
    symbols = {line.partition("@")[0] for line in lines if "@" in line}  # The rest name versions.
    with NamedTemporaryFile("w") as names:
        names.writelines(f"{symbol} wootz_{symbol}\n" for symbol in sorted(symbols))
        names.flush()
        output_of("patchelf", "--rename-dynamic-symbols", names.name, crypto, *libraries.glob("libzip-*"))


def main() -> None:
    wheel, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    with InWheel(wheel, folder / wheel.name) as contents:
        copy_archives(contents / "wootz/lib")
        rename_openssl_symbols(contents / "wootz.libs")
        copy_notices(contents / "wootz.libs", contents / "wootz/licenses/wootz.libs")
    print(folder / wheel.name)


if __name__ == "__main__":
    main()
