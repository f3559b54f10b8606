"""Which names go to the hub, and which revision and file they stand for."""

from pathlib import Path

import huggingface_hub
import pytest
from local_hub import COMMIT

OLD = "a" * 40


@pytest.mark.parametrize(
    "name",
    [
        "private/secert",
        "private/secret:Q8_0",
        "privtae/secret",
        "Private/secrte",
        "unmounted/secret",
        "models/secret",
        "run7/checkpoint-500",
        "elsewhere/secret.GGUF",
        "elsewhere/model.safetensors",
        "~/secret",
        "https://intranet/secret",
    ],
)
def test_a_mistyped_path_stays_on_this_machine(client, hub, tiny, tmp_path, name):
    (tmp_path / "work/private/secret").mkdir(parents=True)
    (tmp_path / "work/unmounted").symlink_to(tmp_path / "absent")
    for command in (["tokenize", "a", "-m"], ["info", "-m"], ["info", "-m", tiny, "--draft"]):
        assert "no such file" in client(*command, name, status=1, HF_TOKEN="hf_secret").err
    assert not hub.requests


def test_a_folder_with_an_organisations_name_does_not_bar_the_hub(client, hub, tmp_path):
    (tmp_path / "work/org").mkdir()
    assert "write hf.co/org/tiny" in client("info", "-m", "org/tiny", status=1).err
    client("info", "-m", "hf.co/org/tiny")
    hub.requests.clear()
    client("info", "-m", "org/tiny")
    assert not hub.requests


def test_a_local_copy_under_an_unrelated_folder_does_not_bar_the_hub(client, tmp_path):
    for folder in ("models/tiny", "log/tiny", "orb/other"):
        (tmp_path / "work" / folder).mkdir(parents=True)
    client("info", "-m", "org/tiny")


@pytest.fixture
def top_k(client, hub):
    """Tells the two commits apart: it is 1 in the old one."""
    hub.other_commits[OLD] = hub.files | {"generation_config.json": b'{"top_k": 1}'}
    hub.refs |= {"v1": OLD, "refs/pr/3": OLD, "latest": COMMIT}
    return lambda name, **variables: client("info", "-m", name, "--json", **variables).json["sampling"][
        "top_k"
    ]


@pytest.mark.parametrize("revision", ["v1", "refs/pr/3", OLD])
def test_a_revision_is_cached_apart_from_the_main_branch(client, hub, top_k, tmp_path, revision):
    assert top_k(f"org/tiny@{revision}") == 1
    client("info", "-m", "org/tiny", status=1, HF_HUB_OFFLINE="1")
    assert top_k("org/tiny") != 1
    hub.requests.clear()
    assert top_k(f"org/tiny@{revision}") == 1 and not hub.requests
    found = huggingface_hub.try_to_load_from_cache("org/tiny", "config.json", tmp_path / "home/hub", revision)
    assert Path(found).parent.name == OLD

    client("rm", f"org/tiny@{revision}")
    client("info", "-m", f"org/tiny@{revision}", status=1, HF_HUB_OFFLINE="1")
    assert top_k("org/tiny", HF_HUB_OFFLINE="1") != 1
    scan = huggingface_hub.scan_cache_dir(tmp_path / "home/hub")
    assert not scan.warnings and [one.commit_hash for repo in scan.repos for one in repo.revisions] == [
        COMMIT
    ]


def test_removing_a_tag_leaves_the_branch_of_the_same_commit(client, top_k):
    client("pull", "org/tiny", "org/tiny@latest")
    client("rm", "org/tiny@latest")
    assert top_k("org/tiny", HF_HUB_OFFLINE="1") != 1


def test_a_wrong_revision_is_refused(client, hub):
    for name in ("org/tiny@", "org/tiny@../../x", "org/tiny@a@b"):
        assert "not a hub name" in client("pull", name, status=2).err and not hub.requests
    assert "has no revision v9" in client("pull", "org/tiny@v9", status=1).err


@pytest.mark.parametrize(
    ("files", "choice", "expected"),
    [
        ("m-Q8_0 dflash-m-Q8_0 dspark-m-Q8_0 mtp-m-Q8_0 MTP/eagle3-m-Q8_0 m-mtp-Q8_0", ":Q8_0", "m-Q8_0"),
        ("m-Q4_0 eagle3-m-Q8_0 mmproj-m-F16", "", "m-Q4_0"),
        ("m-Q5_0 imatrix", "", "m-Q5_0"),
        ("m-Q4_0 mtp-m-Q8_0", ":Q8_0", None),
        ("m-Q8_0 mtp-m-Q8_0", ":mtp-m-Q8_0.gguf", "mtp-m-Q8_0"),
        ("m-mtp-Q8_0 m-mtp-Q4_0", ":Q4_0", "m-mtp-Q4_0"),
        ("m-Q8_0 m-Q4_0", "@main:Q4_0", "m-Q4_0"),
        ("m-Q8_0 m-Q4_0", ":Q4_0@main", "m-Q4_0"),
    ],
)
def test_a_drafters_file_is_not_taken_for_the_model(client, hub, files, choice, expected):
    hub.files = {f"{name}.gguf": name.encode() for name in files.split()}
    result = client("pull", f"org/tiny{choice}", status=0 if expected else 1)
    assert Path(result.out.strip()).read_text() == expected if expected else "has no Q8_0" in result.err
