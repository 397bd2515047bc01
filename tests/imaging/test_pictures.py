"""Every kind of image comes out as it looks, through tf.data and the NumPy path."""

import io

import numpy as np
import pytest
import tensorflow as tf
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.helpers import DUMMY, STORED, encoded, examples, listed, oriented, picture, png, write
from tfds_catsdogs import prepare
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import repairs
from tfds_catsdogs.imaging.decoding import decode
from tfds_catsdogs.model.samples import upright_size

PHOTO = picture("photo", (40, 56))
GREY = PHOTO.convert("L")
JPEG = encoded(PHOTO, quality=95)
PNG = encoded(PHOTO, "PNG")
PALETTE = PHOTO.quantize(64)
DEEP = Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)
HALF_CLEAR = PHOTO.convert("RGBA")
HALF_CLEAR.paste((0, 0, 0, 0), (0, 0, 28, 40))
HALF_WHITE = PHOTO.copy()
HALF_WHITE.paste("white", (0, 0, 28, 40))


SCAN = JPEG.index(b"\xff\xda")
KEPT = {
    "plain.jpg": (JPEG, PHOTO),
    "progressive.jpg": (encoded(PHOTO, progressive=True, quality=95), PHOTO),
    "grey.jpg": (encoded(GREY, quality=95), GREY),
    "trailer.jpg": (JPEG + b"a video follows", PHOTO),
    "png-inside.JPG": (PNG, PHOTO),
    "grey.png": (encoded(GREY, "PNG"), GREY),
    "no-extension": (JPEG, PHOTO),
    "download.php": (JPEG, PHOTO),
}
REPAIRED = {
    **{
        f"{kind}.jpg": (encoded(PHOTO, kind, quality=95), PHOTO) for kind in ("WEBP", "AVIF", "BMP")
    },
    **{
        name: ((DUMMY / "heic" / name).read_bytes(), PHOTO)
        for name in ("plain.heic", "turned.heic")
    },
    "deep.heic": ((DUMMY / "heic" / "deep-grey.heic").read_bytes(), GREY),
    "a.tiff": (encoded(PHOTO, "TIFF"), PHOTO),
    "moving.gif": (encoded(PALETTE, "GIF", save_all=True, append_images=[GREY]), PALETTE),
    "moving.png": (encoded(PHOTO, "PNG", save_all=True, append_images=[HALF_WHITE]), PHOTO),
    "cmyk.jpg": (encoded(PHOTO.convert("CMYK"), quality=95), PHOTO),
    "palette.png": (encoded(PALETTE, "PNG"), PALETTE),
    "palette.bmp": (encoded(PALETTE, "BMP"), PALETTE),
    "bits.png": (encoded(GREY.convert("1"), "PNG"), GREY.convert("1")),
    "deep.png": (encoded(DEEP, "PNG"), GREY),
    "deep.tif": (encoded(DEEP, "TIFF"), GREY),
    "deep-rgb.png": (
        png(56, 40, 16, 2, b"".join(b"\0" + row.repeat(2).tobytes() for row in np.asarray(PHOTO))),
        PHOTO,
    ),
    "float.tif": (encoded(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"), GREY),
    "clear.png": (encoded(HALF_CLEAR, "PNG"), HALF_WHITE),
    "clear-grey.png": (encoded(HALF_CLEAR.convert("LA"), "PNG"), HALF_WHITE.convert("L")),
    "clear.webp": (encoded(HALF_CLEAR, "WEBP", lossless=True), HALF_WHITE),
    "keyed.png": (encoded(HALF_CLEAR.convert("RGB"), "PNG", transparency=(0, 0, 0)), HALF_WHITE),
    "stray-header.jpg": (JPEG[:SCAN] + b"\0\0\0" + JPEG[SCAN:], PHOTO),
    "stray-early.jpg": (JPEG[:20] + b"abc" + JPEG[20:], PHOTO),
    "stray-end.jpg": (JPEG[:-2] + b"\x01" * 40 + JPEG[-2:], PHOTO),
    "no-end.png": (PNG[:-3], PHOTO),
    "no-end.jpg": (JPEG[:-2], PHOTO),
    **{f"turned{n}.jpg": (oriented(PHOTO, n, quality=95), PHOTO) for n in STORED},
    **{
        f"turned.{kind}": (oriented(PHOTO, 6, kind), PHOTO)
        for kind in ("PNG", "WEBP", "TIFF", "AVIF")
    },
}
BAD = {
    "empty.jpg": (b"", "empty"),
    "text.png": (b"hello", "not an image"),
    "lfs.jpg": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "cut.jpg": (JPEG[: SCAN + 200], "truncated"),
    "cut-and-closed.jpg": (JPEG[: SCAN + 200] + b"\xff\xd9", "damaged"),
    "stray-and-cut.jpg": (
        JPEG[:SCAN] + b"\0\0\0" + JPEG[SCAN : SCAN + 200] + b"\xff\xd9",
        "damaged",
    ),
    "cut.png": (PNG[:-200], "truncated"),
    "checksum.png": (PNG[:-14] + bytes([PNG[-14] ^ 1]) + PNG[-13:], "damaged"),
    "cut.webp": (encoded(PHOTO, "WEBP")[:-60], "truncated"),
    "cut.gif": (encoded(PALETTE, "GIF")[:-300], "truncated"),
    "bomb.png": (png(60_000, 60_000, 8, 2, b"\0"), "max_pixels"),
}
GOOD = KEPT | REPAIRED


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    files = {f"train/all/{name}": data for name, (data, _) in (GOOD | BAD).items()}
    return write(tmp_path_factory.mktemp("images"), files)


@pytest.mark.parametrize(
    "options", [{}, {"color_mode": "grayscale"}, {"image_size": (20, 21)}], ids=str
)
def test_pictures_look_the_same_through_both_paths(source, options, capfd):
    builder = prepare(source, file_format="parquet", **options)
    by_numpy = {e["image/filename"].decode(): e["image"] for e in builder.as_data_source("train")}
    capfd.readouterr()
    by_tensorflow = examples(builder)
    assert "JPEG" not in capfd.readouterr().err
    assert {name.removeprefix("train/all/") for name in by_numpy} == set(GOOD)
    for name, (_, image) in GOOD.items():
        image = image.convert("L" if "color_mode" in options else "RGB")
        truth = np.atleast_3d(
            np.asarray(image.resize((21, 20), 2) if "image_size" in options else image, int)
        )
        for found in (by_numpy[f"train/all/{name}"], by_tensorflow[f"train/all/{name}"]["image"]):
            assert found.shape == truth.shape, name
            assert np.abs(found - truth).mean() < 5, name


def test_sound_files_keep_their_bytes_and_the_rest_are_listed(source):
    builder = prepare(source)
    stored = {}
    for record in tf.data.TFRecordDataset([str(p) for p in builder.info.splits["train"].filepaths]):
        feature = tf.train.Example.FromString(record.numpy()).features.feature
        stored[feature["image/filename"].bytes_list.value[0].decode()] = feature[
            "image"
        ].bytes_list.value[0]
    assert {name: stored[f"train/all/{name}"] for name in KEPT} == {
        name: data for name, (data, _) in KEPT.items()
    }
    assert set(listed(builder, "repaired")) == {f"train/all/{name}" for name in REPAIRED}
    skipped = listed(builder, "skipped")
    assert {
        name: cause in skipped.get(f"train/all/{name}", "") for name, (_, cause) in BAD.items()
    } == dict.fromkeys(BAD, True)


@given(
    st.sampled_from(sorted(GOOD)),
    st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), max_size=4),
    st.floats(0.5, 1.5),
)
def test_damage_gives_a_fault_or_a_picture_that_tensorflow_reads(name, changes, kept):
    data = bytearray(GOOD[name][0])
    for place, value in changes:
        data[int(place**3 * len(data))] = value
    data = bytes(data[: int(kept * len(data))])
    limits = Limits(max_pixels=1e6)
    try:
        examined = repairs.examine(data, limits)
    except Fault:
        return
    decoded = decode(data, limits)
    assert decoded.size[::-1] == upright_size(examined.stored_size, examined.orientation)
    if not examined.repairs:
        assert tf.io.decode_image(data, channels=3).shape == (*examined.stored_size, 3)


def test_an_rgb_tiff_that_is_marked_as_grey(make_source):
    pixels = np.asarray(picture(1))
    tifffile.imwrite(stream := io.BytesIO(), pixels, photometric="rgb", byteorder=">")
    stream.seek(0)
    tifffile.TiffFile(stream).pages.first.tags["PhotometricInterpretation"].overwrite(1)
    stored = examples(prepare(make_source({"a/1.tif": stream.getvalue()})))
    np.testing.assert_array_equal(stored["a/1.tif"]["image"], pixels)
