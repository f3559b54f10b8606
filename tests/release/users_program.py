"""Installs Octavo, and builds and runs the C++ program in program/ against that installation."""

import subprocess

from release import models
from release.hub import hub_environment
from release.recording import HERE


def build(build_dir, folder, *cmake_flags):
    prefix = folder / "prefix"
    configure = ["-S", HERE / "program", "-B", folder / "build", "-G", "Ninja"]
    for arguments in [
        ["--install", build_dir, "--prefix", prefix],
        [*configure, f"-DCMAKE_PREFIX_PATH={prefix}", *cmake_flags],
        ["--build", folder / "build"],
    ]:
        subprocess.run(["cmake", *arguments], check=True)
    return folder / "build/program"


def check_results(program, recording):
    folder = program.parent
    model = models.write_as_recorded("llama", folder / "llama", recording)
    with hub_environment(model, folder) as environment:
        output = subprocess.check_output([program, model], env=environment, cwd=folder, text=True)
    recording.check("the C++ program", dict(line.split(": ", 1) for line in output.splitlines()))
