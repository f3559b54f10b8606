"""Fixtures that find the built programs and the real models. Whatever is missing fails the test."""

import os
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

ROOT = Path(__file__).resolve().parent.parent


def download(name):
    return Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"], ignore_patterns=["*/*"]))


@pytest.fixture(scope="session")
def build_dir():
    """Holds the octavo program, and the probes under tests/."""
    return Path(os.environ.get("OCTAVO_BUILD_DIR", ROOT / "build"))


@pytest.fixture(scope="session")
def small_model():
    return download("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def default_model():
    return download("HuggingFaceTB/SmolLM2-360M-Instruct")


@pytest.fixture(scope="session")
def llama_source():
    """llama.cpp's source, for the real vocabularies and chat templates under models/."""
    return Path(subprocess.check_output([ROOT / "scripts/fetch-llama-source.sh"], text=True).strip())
