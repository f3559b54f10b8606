"""Runs clang-tidy on every source file of a build folder, except those that passed and have not changed."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
PASSED = Path(os.environ.get("OCTAVO_DEV_CACHE", USER_CACHE / "octavo-dev")) / "tidy-passed"


def own_inputs(build: Path) -> dict[Path, list[Path]]:
    """Maps each source file to itself and the project's files that it includes, as Ninja recorded them."""
    inputs = {}
    for record in subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True).split("\n\n"):
        paths = [(build / line.strip()).resolve() for line in record.splitlines() if line.startswith(" ")]
        if paths:
            inputs[paths[0]] = sorted({path for path in paths if path.is_relative_to(ROOT)})
    return inputs


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    inputs = own_inputs(build)
    tool = subprocess.check_output(["clang-tidy", "--version"]).split(b"Host CPU")[0]
    PASSED.mkdir(parents=True, exist_ok=True)

    def passes(entry: dict[str, str]) -> bool:
        source = Path(entry["file"]).resolve()
        digest = hashlib.sha256(tool + entry["command"].replace(str(ROOT), "").encode())
        for path in [ROOT / ".clang-tidy", *inputs[source]]:
            digest.update(path.read_bytes())
        pass_record = PASSED / digest.hexdigest()
        if not pass_record.exists():
            command = [
                "clang-tidy",
                "--quiet",
                "-p",
                str(build),
                "--header-filter=/(src|include/octavo|tests|bench|examples|python/bindings)/",
            ]
            command += ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error", str(source)]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
                return False
            pass_record.touch()
        return True

    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if "/nanobind-static" not in entry["command"].split(" -o ")[-1]]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(passes, entries))
    print(f"clang-tidy: {passed} of {len(entries)} files pass")
    sys.exit(passed != len(entries))


if __name__ == "__main__":
    main()
