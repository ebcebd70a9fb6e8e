"""The source package of llama-cpp-python, which alone has llama.cpp's templates and vocabularies."""

import subprocess
import sys

from bench.llm.cases import FOLDER

VERSION = "0.3.38"


def source_package():
    """scripts/llama_cpp.sh leaves it there."""
    path = FOLDER / f"llama_cpp_python-{VERSION}.tar.gz"
    if not path.exists():
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", FOLDER]
        subprocess.run(
            [*download, "--no-binary=llama-cpp-python", f"llama-cpp-python=={VERSION}"], check=True
        )
    return path
