"""Pictures with masks, in the ways that people name and paint them."""

import numpy as np
import pytest
from PIL import Image

from tests.helpers import encoded, examples, listed, picture
from tfds_catsdogs import DatasetError, keras_dataset, load_data, prepare, to_numpy

COLOURS = np.array([[0, 0, 0], [0, 128, 0], [200, 0, 0]], np.uint8)


def ids(n):
    drawn = np.zeros((24, 32), np.uint8)
    drawn[4:12, n : n + 10], drawn[14:20, 20 - n : 30 - n] = 1, 2
    return drawn


def png(pixels):
    return encoded(Image.fromarray(pixels), "PNG")


def with_palette(n):
    image = Image.fromarray(ids(n))
    image.putpalette(COLOURS.ravel().tolist())
    return encoded(image, "PNG")


def files(pictures, masks, paint=lambda n: png(ids(n))):
    return {pictures.format(n): None for n in range(6)} | {
        masks.format(n): paint(n) for n in range(6)
    }


def stored(builder):
    return {name: e["segmentation_mask"][..., 0] for name, e in examples(builder).items()}


@pytest.mark.parametrize(
    ("pictures", "masks"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("images/a{}.jpg", "labels/a{}_L.png"),
        ("{}_sat.jpg", "{}_mask.png"),
        ("train/{}.png", "trainannot/{}.png"),
        ("img_dir/train/{}.jpg", "ann_dir/train/{}.png"),
        ("data/image_{}.png", "data/mask_{}.png"),
        ("case{}/image.png", "case{}/mask.png"),
        ("leftImg8bit/train/x/{}_leftImg8bit.png", "gtFine/train/x/{}_gtFine_labelIds.png"),
    ],
)
def test_pairing(make_source, pictures, masks):
    drawn = {pictures.format(n): None for n in range(6)}
    source = make_source(drawn | {masks.format(n): png(ids(n)) for n in range(6)})
    found = stored(prepare(source))
    assert found.keys() == drawn.keys()
    for n in range(6):
        np.testing.assert_array_equal(found[pictures.format(n)], ids(n))


PAINTS = {
    "palette": (with_palette, ids),
    "colours": (lambda n: png(COLOURS[ids(n)]), ids),
    "ids in three channels": (lambda n: png(np.dstack([ids(n)] * 3)), ids),
    "16 bits": (lambda n: png(ids(n).astype(np.uint16)), ids),
    "spread levels": (lambda n: png(ids(n) * 100), ids),
    "0 and 255": (lambda n: png((ids(n) > 0) * np.uint8(255)), lambda n: ids(n) > 0),
    "one bit": (lambda n: png(ids(n) > 0), lambda n: ids(n) > 0),
    "jpeg": (
        lambda n: encoded(Image.fromarray((ids(n) > 0) * np.uint8(255)), quality=90),
        lambda n: ids(n) > 0,
    ),
}


@pytest.mark.parametrize(("paint", "right"), PAINTS.values(), ids=PAINTS)
def test_values(make_source, paint, right):
    found = stored(prepare(make_source(files("images/{}.jpg", "masks/{}.png", paint))))
    for n in range(6):
        np.testing.assert_array_equal(found[f"images/{n}.jpg"], right(n))


def test_a_list_of_colours_gives_the_names_and_their_order(make_source):
    drawn = files("images/{}.jpg", "masks/{}.png", PAINTS["colours"][0])
    legend = "name,r,g,b\nroof,200,0,0\nroad,0,0,0\ntree,0,128,0"
    builder = prepare(make_source({**drawn, "class_dict.csv": legend}))
    assert keras_dataset(builder, "train").class_names == ["roof", "road", "tree"]
    np.testing.assert_array_equal(stored(builder)["images/3.jpg"], np.array([1, 2, 0])[ids(3)])


def test_a_split_without_masks_is_unlabelled(make_source):
    drawn = files("train/images/{}.jpg", "train/masks/{}.png")
    extra = {"test/images/0.jpg": None, "train/images/9.jpg": encoded(picture(9))}
    builder = prepare(make_source(drawn | extra))
    assert (stored(builder)["test/images/0.jpg"] == 255).all()
    assert "train/images/9.jpg" in listed(builder, "skipped")
    assert len(to_numpy(builder, "train")[0]) == 6
    assert (load_data(builder)[1][1] != 255).all()


def test_several_kinds_of_mask_ask_for_a_choice(make_source):
    second = files("images/{}.jpg", "labels/{}.png", lambda n: png(ids(n)[::-1]))
    source = make_source(files("images/{}.jpg", "masks/{}.png") | second)
    with pytest.raises(DatasetError, match="several masks each"):
        prepare(source)
    found = stored(prepare(source, label_column="labels"))
    np.testing.assert_array_equal(found["images/1.jpg"], ids(1)[::-1])


def test_object_numbers_are_no_classes(make_source):
    with pytest.raises(DatasetError, match="number objects"):
        prepare(make_source(files("JPEGImages/{}.jpg", "SegmentationObject/{}.png")))


@pytest.mark.parametrize(("levels", "skipped"), [([0, 255, 255], []), ([0, 128, 255], ["0"])])
def test_a_speck_of_another_grey_is_no_class(make_source, levels, skipped):
    def paint(n):
        pixels = np.array(levels, np.uint8)[ids(n)].repeat(4, 0).repeat(4, 1)
        pixels[0, 0] = 0 if n else 32
        return png(pixels)

    builder = prepare(make_source(files("images/{}.jpg", "masks/{}.png", paint)))
    assert len(keras_dataset(builder, "train").class_names) == len(set(levels))
    assert [n for n in "012345" if f"images/{n}.jpg" not in stored(builder)] == skipped
