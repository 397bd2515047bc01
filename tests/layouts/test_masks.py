"""Images with masks, in the ways that people name and paint them."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from tests.helpers import encoded, examples, listed, notes, picture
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


def built(make_source, paint, more=(), **options):
    source = make_source(files("images/{}.jpg", "masks/{}.png", paint) | dict(more))
    return prepare(source, **options)


def names_of(builder):
    return builder.info.features["segmentation_mask"].names


def assert_stored(builder, right):
    found = stored(builder)
    for n in range(6):
        np.testing.assert_array_equal(found[f"images/{n}.jpg"], right(n))


def shape(n):
    """The last is empty."""
    return ((ids(n) > 0) & (n < 5)).astype(np.uint8)


def layer(colour, opacity):
    ground = np.broadcast_to(np.uint8(colour), (24, 32, np.shape(colour)[-1]))
    return png(np.dstack([ground, opacity]))


def clear_palette(indices, palette, clear):
    image = Image.fromarray(indices)
    image.putpalette(palette)
    return encoded(image, "PNG", transparency=clear)


def feathered(n):
    inside = shape(n) > 0
    return np.where(inside, 255, np.roll(inside, 1, axis=1) * 60).astype(np.uint8)


NOISE = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
TRANSPARENT = {
    "black": (lambda n: layer([0, 0, 0], shape(n) * 255), shape),
    "white": (lambda n: layer([255, 255, 255], shape(n) * 255), shape),
    "grey and alpha": (lambda n: layer([0], shape(n) * 255), shape),
    "translucent": (lambda n: layer([255, 0, 0], shape(n) * 100), shape),
    "soft": (lambda n: layer([0, 0, 0], feathered(n)), shape),
    "ids": (lambda n: layer([0, 0, 0], ids(n)), ids),
    "levels": (lambda n: layer([0, 0, 0], ids(n) * 127), ids),
    "cut out": (lambda n: layer(NOISE, shape(n) * 255), shape),
    "black on clear white": (
        lambda n: layer(255 - shape(n)[..., None] * 255, shape(n) * 255),
        shape,
    ),
    "palette": (lambda n: clear_palette(1 - shape(n), [0] * 6, 1), shape),
    "palette of classes": (lambda n: clear_palette(ids(n), COLOURS.ravel().tolist(), 0), ids),
    "colours": (lambda n: layer(COLOURS[ids(n)], (ids(n) > 0) * np.uint8(255)), ids),
    "opaque": (lambda n: layer(COLOURS[ids(n)], np.full((24, 32), 255, np.uint8)), ids),
    "a clear corner": (
        lambda n: layer(COLOURS[ids(n)], np.uint8(255) * (np.indices((24, 32)).sum(0) > 3)),
        ids,
    ),
    "beside plain masks": (
        lambda n: layer([0], shape(n) * 255) if n % 2 else png(shape(n) * 255),
        shape,
    ),
}


@pytest.mark.parametrize(("paint", "right"), TRANSPARENT.values(), ids=TRANSPARENT)
def test_transparent_masks(make_source, paint, right):
    assert_stored(built(make_source, paint), right)


def test_a_black_class_on_transparent_black_is_not_lost(make_source):
    colours = np.array([[0, 0, 0], [0, 0, 0], [200, 0, 0]], np.uint8)
    with pytest.raises(DatasetError, match="alpha channel"):
        built(make_source, lambda n: layer(colours[ids(n)], (ids(n) > 0) * np.uint8(255)))


@pytest.mark.parametrize("white", ["0 and 255", "jpeg"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_1_and_255_are_one_foreground(make_source, white, dtype):
    def paint(n):
        return PAINTS[white][0](n) if n % 2 else png((ids(n) > 0).astype(dtype))

    assert_stored(built(make_source, paint), lambda n: ids(n) > 0)


def test_255_stays_void_beside_a_1_or_where_a_list_says_so(make_source):
    def beside(n):
        return np.array([0, n % 2, 255], np.uint8)[ids(n)]

    def apart(n):
        return (ids(n) > 0) * np.uint8(255 if n % 2 else 1)

    assert_stored(built(make_source, lambda n: png(beside(n))), beside)
    listing = {"classes.txt": "0 background\n1 foreground\n255 void\n"}
    assert_stored(built(make_source, lambda n: png(apart(n)), listing), apart)


def cells(count, first=1, dtype=np.uint16):
    drawn = np.zeros((72, 96), dtype)
    for n in range(count):
        row, column = divmod(n, 24)
        drawn[4 * row : 4 * row + 3, 4 * column : 4 * column + 3] = first + n
    return drawn


def with_cells(make_source, paint, more=()):
    pictures = {f"images/{n}.jpg": encoded(picture(n, (72, 96))) for n in range(6)}
    drawn = files("images/{}.jpg", "masks/{}.png", lambda n: png(paint(n)))
    return make_source(drawn | pictures | dict(more))


NUMBERED = {
    "a dozen": lambda n: cells(12 - n, dtype=np.uint8),
    "nearly white": lambda n: cells(250 - n, dtype=np.uint8),
    "over 255": lambda n: cells(300 - n),
    "through all masks": lambda n: cells(10, first=1 + 10 * n),
}


@pytest.mark.parametrize("paint", NUMBERED.values(), ids=NUMBERED)
def test_numbered_objects_are_refused_or_become_one_class(make_source, paint):
    source = with_cells(make_source, paint)
    with pytest.raises(DatasetError, match="number objects"):
        prepare(source)
    assert_stored(prepare(source, class_names=["background", "object"]), lambda n: paint(n) > 0)


def test_void_between_numbered_objects_stays_void(make_source):
    drawn = [cells(12 - n, dtype=np.uint8) for n in range(6)]
    for mask in drawn:
        mask[3] = 255
    builder = prepare(with_cells(make_source, drawn.__getitem__), class_names=["ground", "cell"])
    assert_stored(builder, lambda n: np.where(drawn[n] == 255, 255, drawn[n] > 0))


def test_a_few_numbered_objects_warn(make_source):
    with pytest.warns(UserWarning, match="number objects"):
        prepare(with_cells(make_source, lambda n: cells(n + 1)))


def test_class_ids_that_look_like_objects_can_be_let_through(make_source):
    paint, names = NUMBERED["a dozen"], [f"tooth {chr(97 + n)}" for n in range(13)]
    source = with_cells(make_source, paint)
    assert_stored(prepare(source, task="semantic_segmentation"), paint)
    assert_stored(prepare(source, class_names=names), paint)
    assert_stored(prepare(with_cells(make_source, paint, {"classes.txt": "\n".join(names)})), paint)


@pytest.mark.parametrize("radius", [1, 3, 6])
def test_the_levels_of_a_soft_edge_are_no_objects(make_source, radius):
    def paint(n):
        drawn = np.zeros((720, 960), np.uint8)
        drawn[100:300, 100 + n : 400] = 255
        return png(np.asarray(Image.fromarray(drawn).filter(ImageFilter.GaussianBlur(radius))))

    assert "objects" not in notes(built(make_source, paint))


def test_too_many_classes_leave_a_choice(make_source):
    names = ["background", *(f"food{n}" for n in range(1, 301))]
    listing = {"classes.txt": "\n".join(names)}
    source = with_cells(make_source, lambda n: cells(50, first=1 + 50 * n), listing)
    with pytest.raises(DatasetError, match="at most 256 classes"):
        prepare(source)
    found = stored(prepare(source, class_names=["background", "food255", "food300"]))
    drawn = cells(50, first=251)
    np.testing.assert_array_equal(found["images/5.jpg"], (drawn == 255) + 2 * (drawn == 300))


def test_large_ids_of_few_classes_are_let_through(make_source):
    source = with_cells(make_source, lambda n: cells(22) * 100)
    with pytest.raises(DatasetError, match="task='semantic_segmentation'"):
        prepare(source)
    assert_stored(prepare(source, task="semantic_segmentation"), lambda n: cells(22))


LISTS = ["_background_\napple\npear\n", "_background_\npear\nfig\n"]


@pytest.mark.parametrize(
    ("pictures", "masks", "lists"),
    [
        ("{}_json/img.png", "{}_json/label.png", "{}_json/label_names.txt"),
        ("images/{}.jpg", "masks/{}.png", "masks/{}_label_names.txt"),
        ("day{}/images/a.jpg", "day{}/masks/a.png", "day{}/classes.txt"),
    ],
)
def test_ids_are_matched_by_the_names_in_each_list(make_source, pictures, masks, lists):
    drawn = files(pictures, masks, with_palette) | {lists.format(n): LISTS[n % 2] for n in range(5)}
    builder = prepare(make_source(drawn))
    assert names_of(builder) == ["_background_", "apple", "fig", "pear"]
    found = stored(builder)
    for n in range(5):
        right = np.array([0, 3, 2] if n % 2 else [0, 1, 3])[ids(n)]
        np.testing.assert_array_equal(found[pictures.format(n)], right)
    assert "lacks the class list" in listed(builder, "skipped")[masks.format(5)]


def test_a_list_for_all_gives_the_order_of_the_images_own(make_source):
    drawn = files("{}_json/img.png", "{}_json/label.png", with_palette)
    drawn |= {f"{n}_json/label_names.txt": LISTS[n % 2] for n in range(6)}
    drawn |= {f"{n}_json/label_viz.png": None for n in range(6)}
    builder = prepare(make_source(drawn | {"labels.txt": "_background_\npear\nfig\napple"}))
    assert names_of(builder) == ["_background_", "pear", "fig", "apple"]
    np.testing.assert_array_equal(stored(builder)["0_json/img.png"], np.array([0, 3, 1])[ids(0)])
