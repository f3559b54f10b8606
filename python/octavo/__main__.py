"""The octavo command, which is a program inside the package."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.environ.setdefault("OCTAVO_PYTHON", sys.executable)  # for train-head
    program = str(Path(__file__).with_name("bin") / "octavo")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
