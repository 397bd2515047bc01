"""TIFF files with several pages."""

import io

import numpy as np
import pytest
import tifffile

from tests.helpers import examples, listed, picture
from tfds_catsdogs import prepare
from tfds_catsdogs.imaging import stacks

PAGES = np.stack([np.asarray(picture(n))[..., 0] for n in range(5)])


def tiff(pages, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pages, photometric="minisblack", **options)
    return buffer.getvalue()


@pytest.mark.parametrize("options", [{}, {"imagej": True, "truncate": True}, {"volumetric": True}])
def test_pages_are_counted(options):
    assert stacks.page_count(tiff(PAGES, **options)) == 5


def test_a_smaller_version_is_no_page():
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(PAGES[0])
        writer.write(PAGES[0, ::2, ::2], subfiletype=1)
    assert stacks.page_count(buffer.getvalue()) == 1


@pytest.mark.parametrize("pages", [PAGES, PAGES * np.uint16(257)], ids=["8 bits", "16 bits"])
def test_a_stack_warns_once_and_is_listed(make_source, pages):
    source = make_source({"a/0.tif": tiff(pages), "a/1.tif": tiff(pages[2:]), "b/x.png": None})
    with pytest.warns(UserWarning, match="6 of the 8 pages in 2 TIFF stacks") as caught:
        builder = prepare(source)
    assert sum("TIFF" in str(warning.message) for warning in caught) == 1
    assert "its 5 pages kept, and 4 left out" in listed(builder, "repaired")["a/0.tif"]
    np.testing.assert_array_equal(examples(builder)["a/1.tif"]["image"][..., 0], PAGES[2])


@pytest.mark.parametrize("sources", [1, 2])
def test_stacks_of_masks(make_source, sources):
    masks = np.zeros((2, 24, 32), np.uint8)
    masks[:, 4:12, 4:12] = 1
    files = {"images/a.png": None, "images/b.png": None}
    files |= {"masks/a.tif": tiff(masks), "masks/b.tif": tiff(masks[0])}
    folders = [make_source(files, f"source{n}") for n in range(sources)]
    with pytest.warns(UserWarning, match=f"{sources} of the {2 * sources} pages"):
        builder = prepare(folders if sources > 1 else folders[0])
    assert sum("2 pages" in reason for reason in listed(builder, "repaired").values()) == sources
