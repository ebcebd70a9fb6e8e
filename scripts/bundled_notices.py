"""bundled_notices.py WHEEL FOLDER copies a wheel there, with a notice for each library that it bundles.

The notices are those of the Debian or Ubuntu packages that auditwheel took the libraries from.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from auditwheel.wheeltools import InWheel


def notice_of(library: str) -> Path:
    owner = subprocess.run(["dpkg-query", "--search", f"*/{library}"], capture_output=True, text=True)
    notice = Path("/usr/share/doc", owner.stdout.partition(":")[0], "copyright")
    if owner.returncode != 0 or not notice.is_file():
        sys.exit(f"the wheel bundles {library}, but no installed package has a licence notice for it")
    return notice


def main() -> None:
    wheel, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    with InWheel(wheel, folder / wheel.name) as contents:
        notices = contents / "wootz" / "licenses" / "wootz.libs"
        notices.mkdir(parents=True)
        for bundled in contents.glob("wootz.libs/*"):
            library = re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled.name)  # auditwheel adds a hash.
            shutil.copyfile(notice_of(library), notices / f"{library.partition('.')[0]}.txt")


if __name__ == "__main__":
    main()
