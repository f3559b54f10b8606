"""rm and pull delete or replace only what was named, and what can be downloaded again."""

from pathlib import Path

import pytest


def contents(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture
def pull(client, hub):
    """Downloads these GGUF files, and returns their snapshot."""

    def run(*names):
        hub.files = {f"{name}.gguf": name.encode() for name in names}
        return Path(client("pull", *(f"org/tiny:{name}" for name in hub.files)).out.split()[0]).parent

    return run


@pytest.mark.parametrize("other", ["m-Q8_0-MTP", "mtp-m-Q8_0", "m-eagle3-Q8_0", "m-Q8_0.imatrix"])
def test_a_second_rm_takes_no_other_file(client, pull, other):
    snapshot = pull("m-Q8_0", other)
    (snapshot / "mine-Q8_0.gguf").write_text("mine")
    assert "removed m-Q8_0.gguf" in client("rm", "org/tiny:Q8_0").err
    assert "nothing was removed" in client("rm", "org/tiny:Q8_0", status=1).err
    assert (snapshot / f"{other}.gguf").read_text() == other
    client("rm", f"org/tiny:{other}.gguf")
    assert contents(snapshot) == {"mine-Q8_0.gguf"}


def test_rm_takes_what_is_left_of_a_split_file(client, pull, hub, tmp_path):
    snapshot = pull("m-Q4_0", "m-Q8_0")
    (snapshot / "m-Q8_0.gguf").rename(snapshot / "m-Q8_0-00002-of-00003.gguf")
    client("rm", "org/tiny:Q8_0")
    assert contents(snapshot) == {"m-Q4_0.gguf"} and len(contents(snapshot.parents[1] / "blobs")) == 1


def test_rm_keeps_and_names_the_users_files_until_it_is_forced(client, tmp_path):
    snapshot = Path(client("pull", "org/tiny").out.strip())
    repo, outside = snapshot.parents[1], tmp_path / "outside"
    (outside / "folder").mkdir(parents=True)
    (outside / "folder/weights").write_text("mine")
    own = [snapshot / "converted.gguf", snapshot / "notes/a.txt", repo / "README", repo / "blobs/backup"]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    (snapshot / "linked").symlink_to(outside / "folder/weights")
    (snapshot / "linked-folder").symlink_to(outside / "folder")
    (repo / f"blobs/{'0' * 64}.incomplete").write_text("partial")

    report = client("rm", "org/tiny").err
    own.append(snapshot / "linked")
    assert contents(repo) == {str(path.relative_to(repo)) for path in own}
    assert all(f"kept {path}," in report and path.read_text() == "mine" for path in own)
    assert "not in the cache" in client("info", "-m", "org/tiny", status=1, HF_HUB_OFFLINE="1").err
    client("rm", "--force", "org/tiny")
    assert not repo.exists() and contents(outside) == {"folder/weights"}


def test_pull_does_not_replace_a_file_of_the_users(client):
    config = Path(client("pull", "org/tiny").out.strip()) / "config.json"
    edited = config.read_text() + "\n"
    config.unlink()
    config.write_text(edited)
    assert "may be your own" in client("pull", "org/tiny", status=1).err and config.read_text() == edited
