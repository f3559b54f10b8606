import contextlib

from local_hub import Hub


@contextlib.contextmanager
def hub_environment(model, home):
    """A whole environment, in which org/tiny comes from a hub on loopback into an empty cache."""
    with Hub({file.name: file.read_bytes() for file in model.iterdir()}) as hub:
        hub.token = "secret"
        yield {
            "HOME": str(home),
            "HF_HOME": str(home / "hf"),
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": hub.token,
            "HF_HUB_DOWNLOAD_TIMEOUT": "60",
        }
