import functools

import pytest
from release import models
from release.recording import IS_RECORDING, Recording


@pytest.fixture(scope="session")
def recording():
    recording = Recording()
    yield recording
    if IS_RECORDING:
        recording.save()


@pytest.fixture
def pin(recording, request):
    """pin(label, value) requires the value that the release gave at this place in this test."""
    return lambda label, value: recording.check(f"{request.node.name}: {label}", value)


@pytest.fixture(scope="session")
def model(recording, tmp_path_factory):
    """Gives the path of a model, by its name in models.py."""
    folder = tmp_path_factory.mktemp("pinned-models")
    return functools.cache(lambda name: models.write_as_recorded(name, folder / name, recording))


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
