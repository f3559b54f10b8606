"""Adds --at-least=N to pytest: it must select N tests or more, and every name in -k must match a test.

Without it, a renamed test drops out of a list such as -k "a or b" unseen.
"""

import re

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--at-least", type=int, metavar="N", help="require N tests, and a match for each -k name"
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    collected = list(items)
    result = yield  # pytest now removes from `items` what -k and -m leave out.
    required = config.getoption("at_least")
    if required is None:
        return result
    for negation, name in re.findall(r"(\bnot\s+)?([^\s()]+)", config.getoption("keyword")):
        candidates = collected if negation else items
        if name not in ("and", "or") and not any(name.lower() in item.nodeid.lower() for item in candidates):
            raise pytest.UsageError(f"The name '{name}' in -k matches no test; correct it or remove it.")
    if len(items) < required:
        raise pytest.UsageError(f"Only {len(items)} tests are selected, but at least {required} must be.")
    return result
