"""Deep images, RAW files and colour profiles."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.helpers import DUMMY, STORED, encoded, examples, listed, notes, picture, png
from tfds_catsdogs import DatasetError, prepare
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import deep, images

RAMP = np.linspace(0, 1, 24 * 32).reshape(24, 32)
COLOUR = np.stack([RAMP, RAMP[::-1], RAMP / 2], -1)


def tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer, values, **{"photometric": "rgb"} if values.ndim == 3 and not options else options
    )
    return buffer.getvalue()


def deep_png(values, colour_type):
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    return png(32, 24, 16, colour_type, rows)


def whole(share, white, dtype=np.uint16):
    return np.rint(share * white).astype(dtype)


def lzw(values, **options):
    return encoded(Image.fromarray(values), "TIFF", compression="tiff_lzw", **options)


# How to write shares of white, the share that the build should store, and the range it names.
KINDS = {
    "12 bits": (lambda s: tiff(whole(s * RAMP, 4095)), RAMP, 4095),
    "12 bits, LZW": (lambda s: lzw(whole(s * RAMP, 4095)), RAMP, 4095),
    "12 bits, PNG": (lambda s: deep_png(whole(s * RAMP, 4095), 0), RAMP, 4095),
    "12-bit colour": (lambda s: tiff(whole(s * COLOUR, 4095)), COLOUR, 4095),
    "12-bit colour, PNG": (lambda s: deep_png(whole(s * COLOUR, 4095), 2), COLOUR, 4095),
    "planes": (
        lambda s: tiff(
            whole(s * COLOUR, 1023).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
        ),
        COLOUR,
        1023,
    ),
    "int16": (lambda s: tiff(whole(s * RAMP, 300, np.int16)), RAMP * 300 / 511, 511),
    "big-endian": (lambda s: tiff(whole(s * RAMP, 65535), byteorder=">"), RAMP, 65535),
    "overshooting floats": (lambda s: tiff(np.float32(s * RAMP * 1.02)), RAMP * 1.02, 1),
    "float colour": (lambda s: tiff(np.float32(s * COLOUR)), COLOUR, 1),
    "doubles to 255": (lambda s: tiff(s * RAMP * 255), RAMP, 255),
}


@pytest.mark.parametrize("kind", KINDS)
def test_one_range_serves_the_dataset_and_is_named(make_source, kind):
    write, truth, white = KINDS[kind]
    builder = prepare(make_source({"train/a/bright.tif": write(1), "train/a/dim.tif": write(0.2)}))
    for name, share in (("bright", 1), ("dim", 0.2)):
        found = examples(builder)[f"train/a/{name}.tif"]["image"]
        assert np.abs(found - np.atleast_3d(truth * share).clip(0, 1) * 255).max() <= 1
    assert f"value_range=(0, {white})" in notes(builder)


def test_white_is_zero_orientation_and_transparency(make_source):
    ramp = whole(RAMP, 65535)
    files = {
        "inverted.tif": tiff(65535 - ramp, photometric="miniswhite"),
        "inverted-lzw.tif": lzw(65535 - ramp, tiffinfo={262: 0}),
        **{f"{n}.tif": tiff(STORED[n](ramp), extratags=[(274, "H", 1, n)]) for n in STORED},
        "turned-lzw.tif": lzw(STORED[6](ramp), tiffinfo={274: 6}),
        "clear.png": deep_png(np.stack([ramp * 0, 65535 - ramp], -1), 4),
        "clear.tif": tiff(
            np.stack([ramp * 0] * 3 + [65535 - ramp], -1), photometric="rgb", extrasamples=[2]
        ),
    }
    found = examples(prepare(make_source({f"train/a/{name}": files[name] for name in files})))
    errors = {name: np.abs(e["image"][..., 0] - RAMP * 255).max() for name, e in found.items()}
    assert (len(found), [name for name in errors if errors[name] > 1]) == (len(files), [])


def test_pillow_gives_both_bytes_of_deep_colour():
    values = whole(COLOUR, 65535)
    for order in "<>":
        data = tiff(values, photometric="rgb", compression="zlib", byteorder=order)
        np.testing.assert_array_equal(deep._through_pillow(data, Limits()), values)


@pytest.mark.parametrize(
    "values", [whole(RAMP - 0.3, 3000, np.int16), np.float32(RAMP * 6 - 3), np.float32(RAMP / 100)]
)
def test_values_in_no_usual_range_ask_for_one(make_source, values):
    source = make_source({"train/a/1.tif": tiff(values)})
    with pytest.raises(DatasetError, match=r"train/a/1\.tif.*value_range="):
        prepare(source)
    for given in ((float(values.min()), float(values.max())), "per_image"):
        (example,) = examples(prepare(source, value_range=given)).values()
        assert np.abs(example["image"][..., 0] - RAMP * 255).max() <= 1


def test_one_stray_among_photos_is_skipped(pets):
    (pets / "cat/heights.tif").write_bytes(tiff(np.float32(RAMP * 6 - 3)))
    assert "value_range=" in listed(prepare(pets), "skipped")["cat/heights.tif"]


def camera_raw():
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(np.asarray(picture(0)), subfiletype=1, subifds=1)
        writer.write(np.zeros((240, 320), np.uint16))
    return buffer.getvalue()


def test_a_raw_files_thumbnail_is_no_example(pets):
    names = [f"cat/{n}.NEF" for n in range(15)] + ["dog/renamed.tif", "dog/no-extension"]
    for name in names:
        (pets / name).write_bytes(camera_raw())
    builder = prepare(pets)
    assert builder.info.splits.total_num_examples == 20
    assert {name for name, why in listed(builder, "skipped").items() if "RAW" in why} == set(names)


@pytest.mark.parametrize("name", ["p3.heic", "p3-nclx.heic", "webp", "resized png"])
def test_display_p3_is_converted(make_source, name):
    """CSS Color 4 gives sRGB's red as (0.9175, 0.2003, 0.1386) in Display P3."""
    data = (DUMMY / "heic" / name).read_bytes() if name.endswith("heic") else None
    if data is None:
        profile = images.open_as((DUMMY / "heic/p3.heic").read_bytes(), "HEIF").info["icc_profile"]
        red = Image.new("RGB", (64, 64), (234, 51, 35))
        data = encoded(red, name.split()[-1], icc_profile=profile, lossless=True)
    size = (8, 8) if "resized" in name else None
    (example,) = examples(prepare(make_source({"a/1.jpg": data}), image_size=size)).values()
    np.testing.assert_allclose(example["image"][4, 4], [255, 0, 0], atol=9)
