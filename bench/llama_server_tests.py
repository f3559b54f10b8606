"""Runs llama-server's own tests against `octavo serve`, and lists the cases that do not hold.

Their models are replaced by SmolLM2-135M. A case applies if llama-server itself passes it with that model.
The files are those on text generation; the others need pictures, audio, adapters, encoders, or llama-server's
slots, router and built-in tools.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from common import CACHE, OCTAVO, gguf, llama_programs, llama_source

FILES = "basic chat_completion compat_anthropic compat_oai_responses completion ignore_eos infill template"
FILES += " security tokenize tool_call"
# These need a model of their own, or are about llama-server's built-in tools and proxy.
LEFT_OUT = "checkpoint vision split_model media tools_drive tools_refuse cors_proxy defaults_to_localhost"
LEFT_OUT += " allows_same_origin"  # It opens the server to the network.
# The cases in which Octavo differs on purpose, by a part of their ids. docs/llama-server.md says why.
DELIBERATE = {
    "other origins and hosts are refused": [
        "cors_options",
        "no_cross_origin_header",
        "rebinding[127.0.0.2",
        "rebinding[0.0.0.0",
    ],
    "templates are rendered as transformers does": [
        "-auto-",
        "date_inside_prompt",
        "apply_chat_template",
        "mutual_exclusion",
    ],
    "OpenAI's form wins": [
        "assistant_prefill",
        "[messages7]",
        "timings_per_token",
        "logprobs_stream",
        "without_tool_call_fast",
        "context_size_exceeded",
        "test_correct_api_key",
    ],
    "nothing is dropped unasked": [
        "anthropic_tool_use_basic",
        "anthropic_tool_streaming",
        "content_block_indices",
        "empty_messages",
    ],
    "a history is mended": ["tool_result_with_image"],
    "there are no slots": ["server_props", "server_slots", "cancel_request"],
    "ignore_eos goes on past an end token": ["ignore_eos_populates"],
}


def outcomes(program: Path, report: Path, cases: list[str]) -> dict[str, str]:
    """Each case's complaint, which is empty if it passed. An existing report is only read."""
    tests = llama_source() / "tools/server/tests"
    if not report.exists():
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), str(tests)]),
            "LLAMA_SERVER_BIN_PATH": str(program),
            "LLAMA_SERVER_TEST_PORT_BASE": "18080",
            "LLAMA_CACHE": str(CACHE / "llama-tests"),
            "TESTED_MODEL": str(gguf("135M", "Q8_0")),
        }
        command = [sys.executable, "-m", "pytest", "-p", "llama_tests_plugin", "-p", "no:cacheprovider", "-q"]
        command += ["-m", "not slow and not heavy", "--tb=short", f"--junitxml={report}"]
        command += ["-k", " and ".join(f"not {word}" for word in LEFT_OUT.split())]
        subprocess.run([*command, *cases], cwd=tests, env=env, stdout=subprocess.DEVNULL)
    return {
        f"{case.attrib['classname'].replace('.', '/')}.py::{case.attrib['name']}": "".join(
            problem.get("message", "failed").splitlines()[0] for problem in case
        )
        for case in ElementTree.parse(report).iter("testcase")
    }


def main() -> None:
    files = [f"unit/test_{name}.py" for name in FILES.split()]
    peer = outcomes(llama_programs() / "llama-server", CACHE / f"{llama_source().name}-tests.xml", files)
    applicable = [case for case, complaint in peer.items() if not complaint]
    with tempfile.TemporaryDirectory() as folder:
        launcher = Path(folder, "launch")
        # The tests pass --no-jinja unless a case asks otherwise, and Octavo has only Jinja templates.
        program = f'{shlex.quote(str(OCTAVO))} serve "${{@/#--no-jinja/--jinja}}"'
        launcher.write_text(f"#!/bin/bash\nexec {program}\n")
        launcher.chmod(0o755)
        own = outcomes(launcher, Path(folder, "report.xml"), files)
    applicable = [case for case in applicable if case in own]
    failed = {case: own[case] for case in applicable if own[case]}
    deliberate: set[str] = set()
    for reason, parts in DELIBERATE.items():
        cases = {case for case in failed.keys() - deliberate if any(part in case for part in parts)}
        deliberate |= cases
        print(f"{len(cases)} differ because {reason}")
    for case in sorted(failed.keys() - deliberate):
        print(f"FAILS {case[:120]}\n    {failed[case][:160]}")
    held, others = len(applicable) - len(failed), len(applicable) - len(deliberate)
    print(f"{len(peer)} cases ran, {len(applicable)} apply, and {held} hold: {held / len(applicable):.0%}")
    print(f"Without the deliberate differences, {held} of {others} hold: {held / others:.0%}")


if __name__ == "__main__":
    main()
