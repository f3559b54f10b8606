import functools

import pytest
import retrieval_models


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    parent = tmp_path_factory.mktemp("retrieval")
    return functools.cache(lambda name: retrieval_models.model_folder(name, parent))
