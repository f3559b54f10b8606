"""A pytest plugin for llama-server's own tests. It gives every server one local model, and downloads none."""

import importlib
import os
import sys
import types
from typing import Any

# These count on a model that never ends its text. With another, they hold or fail by the luck of the draw.
NEED_ENDLESS_MODEL = ["test_completion_parallel_slots", "test_completion_unified"]

sys.modules["wget"] = types.ModuleType("wget")  # The tests import it, to download with.


def pytest_configure() -> None:
    utils: Any = importlib.import_module("utils")
    start = utils.ServerProcess.start

    def start_with_local_model(server: Any, *arguments: Any, **options: Any) -> None:
        server.model_file = os.environ["TESTED_MODEL"]
        server.model_hf_repo = server.model_hf_file = None
        server.offline = False
        server.n_threads = 1  # Threads that spin are very slow beside other work.
        start(server, *arguments, **options)

    make_request = utils.ServerProcess.make_request

    def request_without_end(
        server: Any, method: str, path: str, data: Any = None, *rest: Any, **options: Any
    ) -> Any:
        test = os.environ.get("PYTEST_CURRENT_TEST", "")
        if path == "/completion" and any(name in test for name in NEED_ENDLESS_MODEL):
            data = data | {"ignore_eos": True}
        return make_request(server, method, path, data, *rest, **options)

    utils.ServerProcess.make_request = request_without_end
    utils.ServerProcess.start = start_with_local_model
    utils.ServerPreset.load_all = staticmethod(lambda: None)
