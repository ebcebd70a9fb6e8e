"""fetch_xgrammar.py FOLDER puts the C++ sources of XGrammar there, for CMake's WOOTZ_XGRAMMAR_DIR.

pip downloads the source package and checks its hash. Nothing in it is built or run.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "0.2.9"  # Also in cmake/xgrammar/xgrammar.cmake and scripts/setup.sh.
SHA256 = "87b466bca2475e29bb0323abc62c6c33cbcbcff47e5fb800a3e2099ac9620b90"
KEPT = ["cpp", "include", "LICENSE", "NOTICE", "3rdparty/picojson", "3rdparty/dlpack"]

# pip asks a source package's build backend for its metadata, even to download it. This stands in for that.
BACKEND = """
import pathlib, shutil

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    info = pathlib.Path(folder, "xgrammar.dist-info")
    info.mkdir()
    shutil.copy("PKG-INFO", info / "METADATA")
    return info.name
"""


def fetch(folder: Path, scratch: Path) -> None:
    backend = scratch / "scikit_build_core"
    backend.mkdir()
    (backend / "__init__.py").touch()
    (backend / "build.py").write_text(BACKEND)
    (scratch / "requirements.txt").write_text(f"xgrammar=={VERSION} --hash=sha256:{SHA256}\n")
    options = "--quiet --no-deps --no-binary=xgrammar --no-build-isolation --requirement=requirements.txt"
    # Within `pip install`, the path leads to the build's own pip.
    path = os.pathsep.join(filter(None, [str(scratch), os.environ.get("PYTHONPATH")]))
    subprocess.run(
        [sys.executable, "-m", "pip", "download", *options.split()],
        cwd=scratch,
        env=os.environ | {"PYTHONPATH": path},
        check=True,
    )
    name = f"xgrammar-{VERSION}"
    members = [f"{name}/{path}" for path in KEPT]
    subprocess.run(["tar", "--no-same-owner", "-xzf", f"{name}.tar.gz", *members], cwd=scratch, check=True)
    shutil.move(scratch / name, folder)


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).absolute()
    if folder.exists():
        sys.exit(f"{folder} exists; name a new folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        try:
            fetch(folder, Path(scratch))
        except subprocess.CalledProcessError:
            sys.exit(f"could not fetch xgrammar {VERSION}; this needs pip, tar and a package index")


if __name__ == "__main__":
    main()
