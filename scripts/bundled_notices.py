"""bundled_notices.py LIBRARIES FOLDER puts a licence notice in FOLDER for each library in LIBRARIES.

The notices are those of the Debian or Ubuntu packages that the libraries came from.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path


def copy_notices(libraries: Path, notices: Path) -> None:
    # auditwheel adds a hash to each name.
    names = [re.sub(r"-[0-9a-f]{8}(?=\.)", "", path.name) for path in libraries.glob("*")]
    search = ["dpkg-query", "--search", *(f"*/{name}" for name in names)]
    lines = subprocess.run(search, capture_output=True, text=True).stdout.splitlines()
    owners = {line.rpartition("/")[2]: line.partition(":")[0] for line in lines}
    notices.mkdir(parents=True, exist_ok=True)
    for name in names:
        notice = Path("/usr/share/doc", owners.get(name, ""), "copyright")
        if not notice.is_file():
            sys.exit(f"{name} is bundled, but no installed package has a licence notice for it")
        shutil.copyfile(notice, notices / f"{name.partition('.')[0]}.txt")


if __name__ == "__main__":
    copy_notices(Path(sys.argv[1]), Path(sys.argv[2]))
