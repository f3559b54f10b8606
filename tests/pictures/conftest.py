import functools

import pytest
import seeing_models


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    parent = tmp_path_factory.mktemp("seeing")
    return functools.cache(lambda name: seeing_models.model_folder(name, parent))
