"""A run of chosen tests fails if a name is stale, or if too few tests are chosen."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SAMPLE_MODULE = """
import pytest
def test_apple(): pass
def test_pear(): pass
@pytest.mark.full
def test_melon(): pass
"""


def check(result, complaint):
    output = result.stdout + result.stderr
    assert (result.returncode == 0) == (complaint is None), output
    assert complaint is None or complaint in output


@pytest.mark.parametrize(
    ("patterns", "flag", "complaint"),
    [
        ("Fruit.*", "--at-least=2", None),
        ("-Unusual.*", "--at-least=4", None),
        ("Small/Sized.*/?:*Pear-*Fails", "--at-least=3", None),
        ("Fruit.*", "--at-least=3", "Only 2 tests passed"),
        ("Fruit.*:*Skipped", "--at-least=3", "Only 2 tests passed"),
        ("*Skipped", "--gtest_brief=1", "Only 0 tests passed"),
        ("Renamed.*", "--gtest_brief=1", "'Renamed.*' matches no test"),
        ("Fruit.*:Renamed.*", "--at-least=2", "'Renamed.*' matches no test"),
        ("Fruit.*-*Renamed", "--at-least=2", "'*Renamed' matches no test"),
        ("Fruit.Apple:Fruit.Pear-*Pear", "--at-least=1", "'Fruit.Pear' matches no test"),
        ("Fruit.*:*Fails", "--at-least=2", "FAILED"),
        ("Fruit.*", "--at-least=2x", "takes only --at-least=N"),
        ("Fruit.*", "--gtest_list_tests", None),
    ],
)
def test_googletest_filters(build_dir, patterns, flag, complaint):
    command = [build_dir / "tests/sample_suite", flag]
    environment = os.environ | {"GTEST_FILTER": patterns}
    check(subprocess.run(command, env=environment, capture_output=True, text=True), complaint)


@pytest.mark.parametrize(
    ("names", "required", "complaint"),
    [
        ("apple or (pear and not melon)", 2, None),
        ("apple or pear", 3, "Only 2 tests are selected"),
        ("apple or renamed", 1, "'renamed' in -k matches no test"),
        ("apple and not renamed", 1, "'renamed' in -k matches no test"),
        ("apple or melon", 1, "'melon' in -k matches no test"),
    ],
)
def test_pytest_names(tmp_path, names, required, complaint):
    (tmp_path / "test_sample.py").write_text(SAMPLE_MODULE)
    command = [sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml", "--rootdir", tmp_path, tmp_path]
    command += ["-o", f"pythonpath={ROOT / 'tests'}", "-m", "not full", "-k", names, f"--at-least={required}"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    check(subprocess.run(command, env=environment, capture_output=True, text=True), complaint)


def test_every_filtered_run_requires_a_count():
    files = [ROOT / "Makefile", ROOT / "tests/CMakeLists.txt", *(ROOT / "tests").rglob("*.py")]
    filtered = [
        line
        for file in files
        if file.parent.name != "selection"
        for line in file.read_text(encoding="utf-8").replace("\\\n", " ").splitlines()
        if re.search(r'--gtest_filter| -k "', line)
    ]
    assert len(filtered) >= 5
    assert [line for line in filtered if "--at-least" not in line] == []
