"""Options that name a file or a folder write only where they were meant to."""

import json
import os

import pytest


@pytest.fixture
def run(octavo, tiny, tmp_path):
    """Runs a prompt in the empty folder `work`, with the empty folder `home` as the home."""
    for name in ("work", "home"):
        (tmp_path / name).mkdir()

    def call(*flags, status=0, **config):
        (tmp_path / "options.json").write_text(json.dumps(config))
        command = ["run", "-m", tiny, "hi", "-n", 1, "--config", tmp_path / "options.json", *flags]
        environment = {"HOME": str(tmp_path / "home"), "PLACE": "there"}
        return octavo(*command, status=status, cwd=tmp_path / "work", env=environment)

    return call


def written(tmp_path):
    return {
        str(path.relative_to(tmp_path)) for name in ("work", "home") for path in (tmp_path / name).iterdir()
    }


@pytest.mark.parametrize("off", ["none", "None", "OFF", "no", "false", "", " ", "0", False, None, 0])
def test_a_cache_that_is_turned_off_writes_nothing(run, tmp_path, off):
    run(disk_cache=off, disk_cache_size="1G", weight_cache=off, CACHE_DIR=off)
    if isinstance(off, str):
        run("--disk-cache", off, "--weight-cache", off, disk_cache="from-the-file")
    assert written(tmp_path) == set()


@pytest.mark.parametrize("value", [True, "on", "auto", 1, "10G", "--json", "s3://bucket/kv"])
def test_a_value_that_is_no_folders_name_is_refused(run, tmp_path, value):
    for key in ("disk_cache", "weight_cache"):
        assert "folder or none" in run(status=2, **{"weight_cache": "none", key: value}).err
    assert written(tmp_path) == set()


def test_a_home_folder_and_a_variable_are_expanded(run, tiny, tmp_path):
    (tmp_path / "home/t.jinja").write_text("{{ messages[0].content }}")
    (tmp_path / "home/drafter").symlink_to(tiny)
    run(disk_cache="~/kv", weight_cache="${HOME}/$PLACE", chat_template_file="~/t.jinja", draft="~/drafter")
    assert written(tmp_path) == {"home/t.jinja", "home/drafter", "home/kv", "home/there"}
    assert os.listdir(tmp_path / "home/kv") and os.listdir(tmp_path / "home/there")
    assert "ABSENT, which is not set" in run(disk_cache="$ABSENT/kv", status=1).err
    assert "is unknown" in run(disk_cache="~no-such-user/kv", status=1).err


def test_a_folder_can_still_have_any_name(run, tmp_path):
    run("--disk-cache", "./none", "--weight-cache", "a $b~", draft=False, chat_template_file=False)
    assert written(tmp_path) == {"work/none", "work/a $b~"}
