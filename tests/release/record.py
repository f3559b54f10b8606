"""Records what a build gives, as the expected results of the tests in this folder.

    scripts/python.sh full tests/release/record.py BUILD_FOLDER [--stored-files]

The folder must come from `make test` in a checkout of the pinned release, 26d56ea. Only results that are
missing from recorded.json are added, so delete a line there to record it again.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def write_stored_files(build):
    sys.path[:1] = [str(build / "python"), str(HERE.parent)]
    from release import models, stored_files

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        models.write("smallest", Path("model"))
        stored_files.write_all(build / "octavo")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("--stored-files", action="store_true", help="first write stored/ again")
    arguments = parser.parse_args()
    if arguments.stored_files:
        write_stored_files(arguments.build)
    environment = os.environ | {"OCTAVO_BUILD_DIR": str(arguments.build), "OCTAVO_RECORD_RELEASE": "1"}
    sys.exit(subprocess.call([sys.executable, "-m", "pytest", "-q", HERE], env=environment))


if __name__ == "__main__":
    main()
