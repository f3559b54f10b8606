"""package.py FOLDER [SYSTEM] packs a build's program and shared library into an archive in FOLDER.

SYSTEM is windows or aarch64, for a cross build.
"""

import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OF_EVERY_LINUX = r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so"
OF_OPENVINO = r"(openvino(_c|_ir_frontend|_intel_.*)?|tbb12|tbbbind.*|tbbmalloc)\.dll|cache\.json"
ARM_LOADER = "/lib/ld-linux-aarch64.so.1"


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def patchelf(*arguments: str | Path) -> str:
    return output_of(Path(sys.executable).with_name("patchelf"), *arguments)


def add_windows_files(build: Path, package: Path) -> None:
    for name in ("octavo.exe", "octavo.dll"):
        output_of("x86_64-w64-mingw32-strip", build / name, "-o", package / name)
    shutil.copy(build / "octavo.def", package)
    shutil.copy(ROOT / "include/octavo/c.h", package / "include/octavo")
    libraries = Path(output_of(ROOT / "scripts/cross-libraries.sh", "windows"))
    shutil.copytree(libraries / "licences", package / "licences", dirs_exist_ok=True)
    openvino = (build / "openvino").resolve()
    (package / "openvino").mkdir()
    for file in openvino.iterdir():
        if re.fullmatch(OF_OPENVINO, file.name):
            shutil.copy(file, package / "openvino")
    [licences] = openvino.glob("../../openvino-*.dist-info/licenses")
    shutil.copytree(licences, package / "licences/openvino")
    for name in ("mingw-w64-common", "gcc-mingw-w64-base"):
        shutil.copy(f"/usr/share/doc/{name}/copyright", package / f"licences/{name}.txt")


def add_linux_files(build: Path, package: Path, processor: str, is_cross: bool) -> None:
    """Bundles the libraries that not every Linux has, and makes each file look for them beside itself."""
    root = Path(output_of(ROOT / "scripts/cross-libraries.sh", "aarch64") if is_cross else "/")
    folders = [root / start / f"{processor}-linux-gnu" for start in ("usr/lib", "lib")]
    shutil.copytree(ROOT / "include", package / "include", dirs_exist_ok=True)
    for name in ("bin", "lib"):
        (package / name).mkdir()
    own_name = patchelf("--print-soname", build / "liboctavo.so")
    (package / "lib/liboctavo.so").symlink_to(own_name)
    files = [shutil.copy(build / "octavo", package / "bin"), shutil.copy(build / own_name, package / "lib")]
    for file in files:
        for name in patchelf("--print-needed", file).split():
            if re.match(OF_EVERY_LINUX, name) or (package / "lib" / name).exists():
                continue
            source = next(folder / name for folder in folders if (folder / name).exists())
            files.append(shutil.copy(source, package / "lib"))
            owner = output_of("dpkg-query", "--search", f"*-linux-gnu/{name}").split(":")[0]
            shutil.copy(f"/usr/share/doc/{owner}/copyright", package / f"licences/{owner}.txt")
        patchelf("--set-rpath", "$ORIGIN/../lib", file)
    if is_cross:
        patchelf("--set-interpreter", ARM_LOADER, package / "bin/octavo")


def main() -> None:
    folder, cross = Path(sys.argv[1]).resolve(), sys.argv[2:]
    build = ROOT / "-".join(["build", *cross])
    version = re.findall(r"CMAKE_PROJECT_VERSION:STATIC=(.*)", (build / "CMakeCache.txt").read_text())[0]
    is_windows = cross == ["windows"]
    processor = "aarch64" if cross == ["aarch64"] else "x86_64" if is_windows else platform.machine()
    name = f"octavo-{version}-{'windows' if is_windows else 'linux'}-{processor}"
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch, name)
        for part in ("include/octavo", "licences"):
            (package / part).mkdir(parents=True)
        shutil.copy(ROOT / "LICENSE", package)
        xgrammar = Path(output_of(ROOT / "scripts/fetch-xgrammar.sh", *cross))
        for text in ("LICENSE", "NOTICE"):
            shutil.copy(xgrammar / text, package / f"licences/xgrammar-{text}.txt")
        if is_windows:
            add_windows_files(build, package)
        else:
            add_linux_files(build, package, processor, bool(cross))
        print(shutil.make_archive(str(folder / name), "zip" if is_windows else "gztar", scratch, name))


if __name__ == "__main__":
    main()
