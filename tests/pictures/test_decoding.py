"""Decoding and resizing, against Pillow."""

import io
import random
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from seeing_models import drawing, encoded

FILTERS = [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS]


@pytest.fixture
def decode(build_dir, tmp_path):
    """The pixels, or the error's message."""

    def run(data, *resizing):
        (tmp_path / "picture").write_bytes(data)
        command = [build_dir / "tests/picture_probe", tmp_path / "picture", *map(str, resizing)]
        result = subprocess.run(command, capture_output=True, timeout=120)
        assert result.returncode in (0, 1) and b"Sanitizer" not in result.stderr, result.stderr
        return (
            result.stderr.decode() if result.returncode else np.asarray(Image.open(io.BytesIO(result.stdout)))
        )

    return run


def by_pillow(data):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB"))


def translucent():
    image = drawing().convert("RGBA")
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    return image


FILES = {
    "JPEG": encoded(drawing(), "JPEG"),
    "progressive JPEG": encoded(drawing(), "JPEG", progressive=True, subsampling=0),
    "grey JPEG": encoded(drawing().convert("L"), "JPEG"),
    "CMYK JPEG": encoded(Image.frombytes("CMYK", (301, 203), translucent().tobytes()), "JPEG"),
    "JPEG with a trailer": encoded(drawing(), "JPEG") + b"a phone's own data",
    "PNG": encoded(drawing()),
    "translucent PNG": encoded(translucent()),
    "grey PNG": encoded(translucent().convert("LA")),
    "PNG with a palette": encoded(drawing().quantize(16), transparency=3),
    "PNG of one bit": encoded(drawing().convert("1")),
    "WebP": encoded(drawing(), "WEBP"),
    "translucent WebP": encoded(translucent(), "WEBP", lossless=True),
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_gives_pillows_pixels(decode, name):
    assert np.array_equal(decode(FILES[name]), by_pillow(FILES[name]))


def test_sixteen_bits_are_scaled(decode):
    levels = np.arange(256, dtype=np.uint16).reshape(16, 16)
    assert np.array_equal(decode(encoded(Image.fromarray(levels * 257)))[:, :, 0], levels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_turns_a_picture_upright(decode, kind):
    for orientation in range(10):
        exif = Image.Exif()
        exif[0x112] = orientation
        data = encoded(drawing(40, 25), kind, exif=exif)
        assert np.array_equal(decode(data), by_pillow(data)), orientation


def test_resizing_gives_pillows_bytes(decode):
    generator = random.Random(0)
    for index in range(45):
        before, after = (
            [generator.choice([1, 2, 37, 64, generator.randint(3, 300)]) for _ in "xy"] for _ in "ab"
        )
        image = Image.frombytes("RGB", before, generator.randbytes(3 * before[0] * before[1]))
        expected = image.resize(after, FILTERS[index % 3])
        assert np.array_equal(decode(encoded(image), *after, index % 3), expected), (before, after)


def test_what_cannot_be_read_is_refused_with_its_cause(decode):
    def png_claiming(width, height):
        header = b"IHDR" + struct.pack(">II", width, height) + FILES["PNG"][24:29]
        return FILES["PNG"][:12] + header + struct.pack(">I", zlib.crc32(header)) + FILES["PNG"][33:]

    for data, message in [
        (png_claiming(60000, 60000), "128 million"),
        (png_claiming(2**20, 1), "on a side"),
        (encoded(drawing(), "GIF"), "a GIF"),
        (b"\0\0\0\x18ftypheic", "HEIC"),
        (b"", "empty"),
        (encoded(drawing(), "WEBP", save_all=True, append_images=[drawing(seed=1)]), "animation"),
        *((data[: len(data) // 2], "damaged or cut short") for data in FILES.values()),
    ]:
        assert message in decode(data)


def test_random_damage_to_a_picture_never_crashes(decode):
    generator = random.Random(0)
    exif = Image.Exif()
    exif[0x112] = 6
    for kind in ["JPEG", "PNG", "WEBP"]:
        refusals = 0
        for _ in range(60):
            data = bytearray(encoded(drawing(24, 16), kind, exif=exif))
            for _ in range(generator.randint(1, 4)):
                data[generator.randrange(len(data))] = generator.randrange(256)
            refusals += isinstance(decode(bytes(data)), str)
        assert refusals > 0
