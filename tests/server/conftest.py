import contextlib

import pytest
import tiny_models
from serving import TEMPLATES, Server, write_scripted


@pytest.fixture
def serve(build_dir):
    """Starts a server, which must later end cleanly."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            Server(build_dir / "octavo", *arguments, **options)
        )


@pytest.fixture(scope="session")
def template(llama_source):
    """The flag for a real template that has tool calls in some format."""
    return lambda name: [
        "--chat-template-file",
        llama_source / "models/templates" / TEMPLATES.get(name, name),
    ]


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    """A model with random weights. It generates arbitrary bytes, so its answers contain invalid UTF-8."""
    return tiny_models.write_folder("llama", tmp_path_factory.mktemp("random"), max_position_embeddings=2**17)


@pytest.fixture(scope="session")
def quick(build_dir, random_model):
    with Server(build_dir / "octavo", random_model, "-t", 1, "-c", 4096, "--pooling", "last") as server:
        yield server


@pytest.fixture(scope="session")
def real(build_dir, small_model):
    with Server(build_dir / "octavo", small_model) as server:
        yield server


@pytest.fixture
def scripted(serve, tmp_path):
    """A server whose answer is always these pieces."""
    return lambda pieces, *arguments: serve(
        write_scripted(tmp_path / "scripted", pieces), "-t", 1, *arguments
    )
