"""Runs the programs of `make test-systems`: those for Windows under Wine, and those for ARM under qemu."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class System:
    def __init__(self, folder, *emulator, suffix=""):
        self.folder, self.emulator, self.suffix = folder, list(emulator), suffix

    def command(self, program, *arguments):
        return [*map(str, self.emulator), f"{self.folder / program}{self.suffix}", *map(str, arguments)]

    def call(self, program, *arguments, status=0, stdin=b"", **options):
        command = self.command(program, *arguments)
        result = subprocess.run(command, input=stdin, capture_output=True, timeout=900, **options)
        result.out, result.err = result.stdout.decode(), result.stderr.decode()
        assert result.returncode == status, result.err
        result.json = json.loads(result.out) if "--json" in arguments and status == 0 else None
        return result

    def as_program(self, folder, setup=""):
        """Writes a script that stands in for a native octavo."""
        (folder / "octavo").write_text(
            f'#!/bin/sh\n{setup}\nexec {shlex.join(self.command("octavo"))} "$@"\n'
        )
        (folder / "octavo").chmod(0o755)
        return folder / "octavo"

    def octavo(self, *arguments, **options):
        return self.call("octavo", *arguments, **options)

    def api(self, model, calls, **options):
        request = json.dumps({"model": str(model), "options": options, "calls": calls}).encode()
        return json.loads(self.call("tests/api_probe", stdin=request).out)


@pytest.fixture(scope="session")
def native(build_dir):
    return System(build_dir)


@pytest.fixture(scope="session")
def windows():
    return System(ROOT / "build-windows", ROOT / "scripts/wine.sh", suffix=".exe")


@pytest.fixture(scope="session")
def arm():
    """Gives the system on one of qemu's processors."""
    return lambda processor="max": System(ROOT / "build-aarch64", "qemu-aarch64", "-cpu", processor)


@pytest.fixture(params=["windows", "aarch64"])
def other(request, arm):
    return arm() if request.param == "aarch64" else request.getfixturevalue("windows")
