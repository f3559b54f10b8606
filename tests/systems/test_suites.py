"""The tests of the command and of the server, run again on the programs for Windows and ARM."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.full, pytest.mark.systems]

ROOT = Path(__file__).resolve().parents[2]

# The tests that are left out, by what they need.
NOT_EMULATED = {
    "this machine's own build": ["installed_package_builds"],
    "a limit that the emulator would meet first": ["limit_on_address_space"],
    "a browser, and only the page's own code": ["test_page"],
}
NOT_UNDER_WINE = {
    "libedit, or a terminal's own output": [
        "editing_history_and_ctrl_c",
        "full_context_offers_to_drop",
        "a_paste_is_one_message",
        "terminal_gets_wrapped_words",
    ],
    "signals": ["sigterm_drains", "second_signal_cancels", "no_prompt_outlives"],
    "$HOME, Unix permissions, or paths with slashes": [
        "conversation_updates_its_own_file",
        "half_downloaded_model",
        "count_packed_weights",
        "least_recently_used_model",
    ],
    "pipes that Wine can look into": ["slow_producer_is_awaited", "comes_after_the_wait"],
    "arguments that are not Unicode": ["UTF-8"],
}
NOT_UNDER_QEMU = {
    "OpenVINO for ARM, which is not fetched": ["dropped_at_a_limit", "limit_of_openvino"],
    "many minutes there, where a real model writes three tokens a second": [
        "32_clients",
        "real_drafters_save_passes",
        "schemas_hold_with_and_without",
        "round_trip_with_a_real_model",
        "each_template_s_own_call",
        "forced_call_is_valid",
        "no_value_in_any_place",
        "keep_alives_fill",
    ],
}


def run_suites(native, folder, reasons, at_least, **variables):
    """`folder` has the program. The probes and the Python package stay the native ones."""
    for name in ("tests", "python"):
        (folder / name).symlink_to(native.folder / name)
    selection = " and ".join(f"not {name}" for names in reasons.values() for name in names)
    flags = ["-q", "-p", "no:cacheprovider", "--basetemp", folder / "runs", f"--at-least={at_least}"]
    flags += ["-m", "not full", "-k", selection, "tests/cli", "tests/server"]
    environment = os.environ | {"OCTAVO_BUILD_DIR": str(folder), **variables}
    subprocess.run([sys.executable, "-m", "pytest", *flags], env=environment, cwd=ROOT, check=True)


def test_under_wine(native, windows, tmp_path):
    # Some tests set HOME. It should move Ollama's store, which Wine's USERPROFILE would not. It should not
    # move Wine's own folder, which would be installed again for each test, and fill the disk.
    user_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    cache = shlex.quote(os.environ.get("OCTAVO_DEV_CACHE", str(user_cache / "octavo-dev")))
    store = '"${OLLAMA_MODELS:-$HOME/.ollama/models}"'
    windows.as_program(tmp_path, f"export OCTAVO_DEV_CACHE={cache} OLLAMA_MODELS={store}")
    run_suites(native, tmp_path, NOT_EMULATED | NOT_UNDER_WINE, 320, OCTAVO_TEST_UNDER_WINE="1")


def test_under_qemu(native, arm, tmp_path):
    arm().as_program(tmp_path)
    run_suites(native, tmp_path, NOT_EMULATED | NOT_UNDER_QEMU, 320)
