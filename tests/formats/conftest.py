import pytest
from local_hub import Hub


@pytest.fixture
def hub(tiny):
    files = {file.name: file.read_bytes() for file in tiny.iterdir()}
    with Hub(files | {"pytorch_model.bin": b"unwanted"}) as server:
        yield server


@pytest.fixture
def client(octavo, hub, tmp_path):
    """Runs the program in tmp_path/work, with tmp_path/home/hub as its cache and `hub` as its endpoint."""
    (tmp_path / "work").mkdir()

    def run(*arguments, status=0, preexec_fn=None, **variables):
        own = {"HOME": str(tmp_path), "HF_HOME": str(tmp_path / "home"), "HF_ENDPOINT": hub.url}
        return octavo(
            *arguments, status=status, preexec_fn=preexec_fn, env=own | variables, cwd=tmp_path / "work"
        )

    return run
