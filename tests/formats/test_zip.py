"""Archives that Python's zipfile writes are read in place, and damaged ones get an error."""

import io
import json
import random
import subprocess
import zipfile

import pytest

MEMBERS = {
    "a/data.pkl": b"}.",
    "a/empty": b"",
    "a/one": b"\x07",
    "a/zeros": bytes(300),
    "a/é": random.Random(0).randbytes(100),
}


def archive_of(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = b"a comment"
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


@pytest.fixture
def read(build_dir, tmp_path):
    def read(archives):
        paths = [tmp_path / f"{index}.zip" for index in range(len(archives))]
        for path, archive in zip(paths, archives, strict=True):
            path.write_bytes(archive)
        lines = subprocess.check_output([build_dir / "tests/zip_probe", *paths]).splitlines()
        assert len(lines) == len(archives)
        return [json.loads(line) for line in lines]

    return read


@pytest.mark.parametrize("zip64", [False, True])
def test_members_are_views_into_the_archive(read, monkeypatch, zip64):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 50)
    members = MEMBERS | {"a/large": random.Random(1).randbytes(200000)}
    archive = archive_of(members)
    [found] = read([archive])
    assert {name: archive[offset : offset + size] for name, (offset, size) in found.items()} == members


def test_every_truncation_is_refused(read):
    archive = archive_of(MEMBERS)
    for message in read([archive[:size] for size in range(1, len(archive))]):
        assert ".zip is truncated or damaged" in message and message.endswith("download it again")


@pytest.mark.parametrize("zip64", [False, True])
def test_no_damaged_byte_gives_a_view_outside_the_archive(read, monkeypatch, zip64):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 50)
    archive = archive_of(MEMBERS)
    results = read(
        [archive[:at] + bytes([archive[at] ^ 0xFF]) + archive[at + 1 :] for at in range(len(archive))]
    )
    errors = [result for result in results if isinstance(result, str)]
    assert errors and all(error.endswith(("download it again", "as PyTorch saved it")) for error in errors)
    views = [view for result in results if isinstance(result, dict) for view in result.values()]
    assert views and all(0 <= offset <= offset + size <= len(archive) for offset, size in views)
