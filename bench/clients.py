"""Real programs do a small task against `octavo serve` and SmolLM3-3B, with only their provider changed.

For each request it prints the prompt's tokens and how many were computed. "Again" counts those that the
request before it had already computed, and is 0 if the client only appended to its conversation.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pexpect
from common import OCTAVO, ROOT, model_folder, output, print_table, serving

MODEL = "smollm3"
TASK = "Create a file named hello.txt in the current directory, with the text: hello"
CONTEXT = 32768
SECONDS = 3600
MAX_REQUESTS = 6  # A client that has sent so many is stopped, as the model is going round in circles.


class Session:
    """One client's own home folder and working folder."""

    def __init__(self, url: str, folder: Path) -> None:
        self.url, self.home, self.work = url, folder / "home", folder / "work"
        self.log = folder / "log"
        self.home.mkdir()
        self.work.mkdir()
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "TERM": "xterm", "LANG": "C.UTF-8"}

    def run(self, *command: object, **variables: str) -> None:
        words = [str(word) for word in command]
        env = self.env | variables
        with subprocess.Popen(words, env=env, cwd=self.work, stdin=subprocess.DEVNULL, stdout=2) as client:
            while client.poll() is None and len(request_rows(self.log.read_text())) < MAX_REQUESTS:
                time.sleep(1)
            client.terminate()

    def task_with(self, tool: str) -> str:
        """After an agent's long prompt, so small a model needs to be told which tool to call, and how."""
        task = f"Create the file {self.work}/hello.txt with the text: hello"
        return f"{task}\nCall the tool {tool} once, between <tool_call> and </tool_call>."

    def has_done_the_task(self) -> bool:
        file = self.work / "hello.txt"
        return file.exists() and "hello" in file.read_text().lower()


def from_conda(name: str, spec: str) -> str:
    return output(ROOT / "scripts/conda-program.sh", name, spec).strip()


def from_python(expression: str) -> str:
    return output(
        ROOT / "scripts/python.sh", "clients", "-c", f"import sys, site; print({expression})"
    ).strip()


def codex(session: Session) -> bool:
    provider = f'{{name = "Octavo", base_url = "{session.url}/v1", wire_api = "responses"}}'
    settings = ["-c", f"model_providers.octavo={provider}", "-c", "model_provider=octavo", "-m", MODEL]
    program = from_conda("codex", "codex=0.106.0")
    session.run(
        program,
        "exec",
        "--skip-git-repo-check",
        "--sandbox",
        "workspace-write",
        *settings,
        session.task_with("exec_command"),
    )
    return session.has_done_the_task()


def claude_code(session: Session) -> bool:
    program = from_python("site.getsitepackages()[0] + '/claude_agent_sdk/_bundled/claude'")
    task = session.task_with("Write")
    # After Claude Code's own system prompt, the model writes each call as a code block. So that is replaced.
    variables = {"ANTHROPIC_BASE_URL": session.url, "ANTHROPIC_AUTH_TOKEN": "none"}
    variables |= {"MAX_THINKING_TOKENS": "0"}
    variables |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "API_TIMEOUT_MS": str(SECONDS * 1000)}
    session.run(
        program,
        "-p",
        task,
        "--model",
        MODEL,
        "--permission-mode",
        "acceptEdits",
        "--tools",
        "Write",
        "--system-prompt",
        "You are a coding agent.",
        **variables,
    )
    return session.has_done_the_task()


def crush(session: Session) -> bool:
    model = {"id": MODEL, "name": MODEL, "context_window": CONTEXT, "default_max_tokens": 1024}
    provider = {
        "type": "openai-compat",
        "base_url": f"{session.url}/v1",
        "api_key": "none",
        "models": [model],
    }
    # `crush run` asks before nothing, so the tools that reach outside the working folder are off.
    options = {"disabled_tools": ["bash", "fetch", "agentic_fetch", "download", "sourcegraph"]}
    (session.work / "crush.json").write_text(
        json.dumps({"providers": {"octavo": provider}, "options": options})
    )
    offline = {"CRUSH_DISABLE_PROVIDER_AUTO_UPDATE": "1", "CRUSH_DISABLE_METRICS": "1"}
    session.run(from_conda("crush", "crush=0.46.1"), "run", "--quiet", session.task_with("write"), **offline)
    return session.has_done_the_task()


def aider(session: Session) -> bool:
    flags = "--no-git --no-check-update --analytics-disable --no-show-model-warnings --no-pretty"
    flags += " --no-suggest-shell-commands --no-detect-urls --no-show-release-notes"
    script = session.home / "script"
    script.write_text(f"/code {TASK}\n/code Add a second line: goodbye\n/exit\n")
    (session.work / "hello.txt").touch()
    command = [from_python("sys.prefix + '/bin/aider'"), "--model", f"ollama_chat/{MODEL}", "--load", script]
    variables = {"OLLAMA_API_BASE": session.url, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    session.run(*command, *flags.split(), "hello.txt", **variables)
    return session.has_done_the_task()


def ollama_run(session: Session) -> bool:
    program = from_conda("ollama", "ollama=0.24.0=cpu*")
    env = session.env | {"OLLAMA_HOST": session.url}
    with pexpect.spawn(
        program, ["run", MODEL, "--think=false"], env=env, encoding="utf-8", timeout=SECONDS
    ) as child:
        child.expect_exact("Send a message")
        for message in ["My cat is called Biscuit. Say OK.", "What is my cat called?"]:
            child.send(message + "\r")
            child.expect_exact("Send a message")
        return "Biscuit" in str(child.before)


CLIENTS: dict[str, Callable[[Session], bool]] = {
    "ollama": ollama_run,
    "aider": aider,
    "codex": codex,
    "crush": crush,
    "claude": claude_code,
}


def request_rows(log: str) -> list[list[str]]:
    rows = []
    held: dict[str, int] = {}  # The tokens whose KV the latest request on each route left.
    pattern = r"POST (\S+) 200 ms=(\d+) prompt=(\d+) cached=(\d+) generated=(\d+)(?:.* cache_miss=(\w+))?"
    for route, ms, prompt, cached, generated, miss in re.findall(pattern, log):
        again = max(min(held.get(route, 0), int(prompt)) - int(cached), 0)
        held[route] = int(prompt) + int(generated) - 1
        computed = int(prompt) - int(cached)
        rows.append([route, prompt, str(computed), str(again), generated, f"{int(ms) / 1000:.0f}", miss])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    parser.add_argument("--flags", default="", help="More flags for the server")
    arguments = parser.parse_args()
    command = [OCTAVO, "serve", "-m", f"{MODEL}={model_folder('3B')}", "-c", CONTEXT, "--thinking", "off"]
    for name in arguments.clients:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log")
            with (
                log.open("w") as file,
                serving(*command, "--temp", 0, "-n", 300, *arguments.flags.split(), log=file) as url,
            ):
                start = time.perf_counter()
                is_done = CLIENTS[name](Session(url, Path(folder)))
            print(f"\n{name}: {'done' if is_done else 'NOT DONE'} in {time.perf_counter() - start:.0f} s")
            header = ["route", "prompt", "computed", "again", "generated", "seconds", "cache miss"]
            print_table(header, request_rows(log.read_text()))
            print(*re.findall(r".* reason: .*", log.read_text()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
