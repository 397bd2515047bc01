"""Records written by plain `tf.io.TFRecordWriter` code, which shares nothing with the reader."""

import gzip
import io
import re
import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from dummy_data.animals import draw
from tests.helpers import (
    DUMMY,
    SHARED,
    encoded,
    examples,
    labels,
    listed,
    manifest,
    needs_shared,
    notes,
    picture,
    planned,
    write,
)
from tfds_catsdogs import DatasetError, load_data, prepare
from tfds_catsdogs.layouts.records import shapes


def feature(value):
    if isinstance(value, bytes | str):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=[tf.compat.as_bytes(value)]))
    values = np.ravel(value)
    if values.dtype.kind == "f":
        return tf.train.Feature(float_list=tf.train.FloatList(value=values.tolist()))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values.tolist()))


def records(path, rows, compression=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for row in rows:
            features = tf.train.Features(
                feature={key: feature(value) for key, value in row.items()}
            )
            writer.write(tf.train.Example(features=features).SerializeToString())
    return path


def drawings(size=(28, 28), channels=3, count=8):
    images = [
        draw(("cat", "dog")[n % 2], n, size).convert({1: "L", 3: "RGB"}[channels])
        for n in range(count)
    ]
    return [np.atleast_3d(np.asarray(image)) for image in images]


def jpeg(pixels):
    return encoded(Image.fromarray(pixels), quality=95, subsampling=0)


def assert_read_back(source, pictures, tolerance=0, **options):
    """Record n holds image n, with the label n % 2."""
    _, made, skipped = planned(source, "tfrecord_local", **options)
    found = {
        int(tf.compat.as_str(e["image/filename"]).rpartition("#")[2]) - 1: e
        for split in made.values()
        for e in split
    }
    assert (sorted(found), skipped) == (list(range(len(pictures))), [])
    for number, truth in enumerate(pictures):
        pixels = np.asarray(Image.open(io.BytesIO(found[number]["image"])).convert("RGB"), int)
        assert pixels.shape[:2] == truth.shape[:2]
        assert np.abs(pixels - truth).mean() <= tolerance
        assert found[number]["label"] == number % 2


TUTORIALS = {
    "encoded with sizes": (
        (40, 50),
        3,
        lambda p, y: {
            "image/encoded": jpeg(p),
            "image/height": 40,
            "image/width": 50,
            "image/class/label": y,
        },
    ),
    "floats at 128": ((128, 128), 3, lambda p, y: {"image": p / 255, "label": y}),
    "floats at 224": ((224, 224), 3, lambda p, y: {"image": p / 255, "label": y}),
    "file bytes": ((40, 50), 3, lambda p, y: {"image": jpeg(p), "label": y}),
    "raw grey": ((28, 28), 1, lambda p, y: {"image": p.tobytes(), "label": y}),
    "raw cifar": ((32, 32), 3, lambda p, y: {"image": p.tobytes(), "label": y}),
    "pillow at 28": ((28, 28), 3, lambda p, y: {"img_raw": p.tobytes(), "label": y}),
    "pillow at 224": ((224, 224), 3, lambda p, y: {"img_raw": p.tobytes(), "label": y}),
    "meaningless keys": ((20, 30), 3, lambda p, y: {"a": p.tobytes(), "b": y, "c": 7}),
    "swapped sizes": (
        (20, 30),
        3,
        lambda p, y: {"image": p.tobytes(), "height": 30, "width": 20, "label": y},
    ),
    "outdated sizes": (
        (20, 30),
        3,
        lambda p, y: {"image": p.tobytes(), "height": 375, "width": 500, "label": y},
    ),
    "with a mask": (
        (20, 30),
        3,
        lambda p, y: {"mask": p[..., 0].tobytes(), "x": p.tobytes(), "y": y},
    ),
}


@pytest.mark.parametrize("name", TUTORIALS)
def test_tutorial_layouts_need_no_hints(tmp_path, name):
    size, channels, row = TUTORIALS[name]
    pictures = drawings(size, channels)
    path = records(tmp_path / "data.tfrecords", [row(p, n % 2) for n, p in enumerate(pictures)])
    assert_read_back(path, pictures, tolerance=3 if "encoded" in name or "file" in name else 0)


SCALES = {
    "unit": lambda p: p / 255,
    "centred": lambda p: p / 255 - 0.5,
    "symmetric": lambda p: p / 127.5 - 1,
    "whole": lambda p: p * 1.0,
}
ENCODINGS = {
    **{
        dtype: lambda p, dtype=dtype: p.astype(dtype).tobytes()
        for dtype in ("uint8", "uint16", "int32", "int64")
    },
    **{
        f"{dtype} {name}": lambda p, d=dtype, s=scale: s(p).astype(d).tobytes()
        for dtype in ("float32", "float64")
        for name, scale in SCALES.items()
    },
    **{f"list {name}": scale for name, scale in SCALES.items()},
    "float16": lambda p: (p / 255).astype("float16").tobytes(),
    "integer list": lambda p: p,
    "tensor": lambda p: tf.io.serialize_tensor(p).numpy(),
    "float tensor": lambda p: tf.io.serialize_tensor((p / 255).astype("float32")).numpy(),
}
LABELS = {
    "integer": lambda y: y,
    "float": float,
    "text": lambda y: ["cat", "dog"][y],
    "one-hot": lambda y: np.eye(2)[y],
    "one-hot bytes": lambda y: np.eye(2)[y].tobytes(),
    "tensor": lambda y: tf.io.serialize_tensor(y).numpy(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(max_examples=settings().max_examples // 8)
@given(
    size=st.tuples(st.integers(16, 48), st.integers(16, 48)),
    channels=st.sampled_from([1, 3]),
    first=st.booleans(),
    sized=st.booleans(),
    label=st.sampled_from(sorted(LABELS)),
    compression=st.sampled_from([None, "GZIP", "ZLIB"]),
)
def test_pixels_survive_any_layout(
    tmp_path, encoding, size, channels, first, sized, label, compression
):
    pictures = drawings(size, channels)
    sizes = {"rows": size[0], "cols": size[1]} if sized else {}
    rows = [
        {
            "data": ENCODINGS[encoding](p.transpose(2, 0, 1) if first else p),
            "target": LABELS[label](n % 2),
            **sizes,
        }
        for n, p in enumerate(pictures)
    ]
    assert_read_back(records(tmp_path / "anything", rows, compression), pictures)


@needs_shared
@pytest.mark.parametrize("size", [(28, 28), (32, 48), (64, 48), (96, 32), (150, 150)])
@pytest.mark.slow
def test_shapes_of_real_photos(size):
    photos = [
        Image.open(path).convert("RGB").resize(size[::-1])
        for path in sorted(SHARED.glob("photos/*/*"))[::12]
    ]
    for truth, arrange in {
        (*size, 3, False): np.asarray,
        (*size, 1, False): lambda photo: np.asarray(photo.convert("L")),
        (*size, 3, True): lambda photo: np.asarray(photo).transpose(2, 0, 1),
    }.items():
        flat = [arrange(photo).ravel() for photo in photos]
        ranked, is_decisive = shapes.infer(flat, shapes.candidates(flat[0].size))
        assert (ranked[0], is_decisive) == (truth, True)


@pytest.mark.parametrize("sized", [False, True])
def test_grey_mixed_with_colour(tmp_path, sized):
    pictures = drawings(count=6) + drawings(channels=1, count=2)
    sizes = {"height": 28, "width": 28} if sized else {}
    assert_read_back(
        records(
            tmp_path / "r",
            [{"image": p.tobytes(), "label": n % 2, **sizes} for n, p in enumerate(pictures)],
        ),
        pictures,
    )


def test_noise_is_never_guessed(tmp_path):
    pictures = list(np.random.default_rng(0).integers(0, 256, (8, 32, 32, 3), np.uint8))
    path = records(
        tmp_path / "r", [{"image": p.tobytes(), "label": n % 2} for n, p in enumerate(pictures)]
    )
    with pytest.raises(DatasetError, match=r"Pass shape=(.|\n)*\(32, 32, 3\)"):
        prepare(path)
    assert_read_back(path, pictures, shape=(32, 32, 3))
    with pytest.raises(DatasetError, match="does not fit"):
        prepare(path, shape=(30, 30, 3))


def test_overrides(tmp_path):
    pictures = drawings()
    rows = [
        {
            "left": p.tobytes(),
            "right": (p[..., ::-1].transpose(2, 0, 1).astype("int16") * 4).tobytes(),
            "coarse_label": n % 2,
            "fine_label": n,
        }
        for n, p in enumerate(pictures)
    ]
    path = records(tmp_path / "r", rows)
    with pytest.raises(DatasetError, match=r"(?s)left, right.*image_key='left'"):
        prepare(path)
    with pytest.raises(DatasetError, match=r"(?s)coarse_label, fine_label.*label_key='fine"):
        prepare(path, image_key="left")
    options = {
        "dtype": "int16",
        "channels_first": True,
        "channel_order": "bgr",
        "value_range": (0, 1020),
    }
    assert_read_back(
        path, pictures, image_key="right", label_key="coarse_label", shape=(28, 28, 3), **options
    )


@pytest.mark.parametrize(
    "deepen",
    [
        lambda p: (p - p.mean()) / p.std(),
        lambda p: (
            p.astype("uint16") * 250 + np.arange(p.size, dtype="uint16").reshape(p.shape) * 97 % 250
        ).tobytes(),
    ],
    ids=["standardised", "16-bit"],
)
def test_data_that_8_bits_would_lose_is_asked_about(tmp_path, deepen):
    pictures = drawings()
    path = records(
        tmp_path / "r", [{"image": deepen(p), "label": n % 2} for n, p in enumerate(pictures)]
    )
    with pytest.raises(DatasetError, match=r"lose information.*value_range="):
        prepare(path)
    stretched = [(p - p.min()) / np.ptp(p) * 255 for p in pictures]
    assert_read_back(path, stretched, tolerance=1, value_range="per_image")


def test_the_range_comes_from_every_record(tmp_path):
    pictures = [p // 255 for p in drawings(count=2)] * 50 + drawings(count=2)
    rows = [{"image": p * 1.0, "label": n % 2, "shape": p.shape} for n, p in enumerate(pictures)]
    assert_read_back(records(tmp_path / "r", rows), pictures)


def test_ids_from_one(tmp_path):
    def rows(**more):
        return [
            {"image": jpeg(p), "label": n % 2 + 1, **{k: v[n % 2] for k, v in more.items()}}
            for n, p in enumerate(drawings())
        ]

    bare = prepare(path := records(tmp_path / "a/r.tfrecord", rows()))
    assert (manifest(bare)["class_names"], examples(bare)["r.tfrecord#1"]["label"]) == (
        ["0", "1", "2"],
        1,
    )
    assert "kept as they are" in notes(bare)
    named = [
        prepare(path, class_names=["zebra", "ant"]),
        prepare(records(tmp_path / "b/r.tfrecord", rows(text=["zebra", "ant"]))),
    ]
    (tmp_path / "a/label_map.pbtxt").write_text(
        "item { id: 2 name: 'ant' }\nitem {\n name: \"zebra\"\n id: 1\n}"
    )
    for builder in [*named, prepare(path)]:
        assert (manifest(builder)["class_names"], examples(builder)["r.tfrecord#1"]["label"]) == (
            ["zebra", "ant"],
            0,
        )


def test_no_labels(tmp_path):
    builder = prepare(
        records(tmp_path / "r", [{"image": jpeg(p), "id": n} for n, p in enumerate(drawings())])
    )
    assert {example["label"] for example in examples(builder).values()} == {-1}


def test_files_lists_globs_and_folders(tmp_path):
    rows = [{"image": encoded(picture(n)), "label": n // 20 % 2} for n in range(48)]
    names = {
        "pets_train-00000-of-00002": rows[:20],
        "pets_train-00001-of-00002": rows[20:40],
        "pets_val.record": rows[40:],
    }
    paths = [records(tmp_path / "r" / name, part) for name, part in names.items()]
    for source in (
        tmp_path / "r",
        paths,
        tmp_path / "r" / "pets_*",
        shutil.make_archive(tmp_path / "r", "zip", tmp_path / "r"),
    ):
        (_, y_train), (_, y_test) = load_data(source)
        assert (len(y_train), len(y_test)) == (40, 8)
        assert np.abs(np.diff(y_train)).sum() > 5
    assert "pets_train-00001-of-00002" in notes(prepare(paths[0]))


def test_object_detection_records_without_roboflows_readme():
    builder = prepare(DUMMY / "roboflow/tfrecord/test/pets.tfrecord", splits={"train": 1})
    assert (builder.name, manifest(builder)["class_names"]) == ("tfrecord_local", ["cat", "dog"])
    assert examples(builder)["two_dogs_jpg.rf.05.jpg"]["objects"]["label"].tolist() == [1, 1]


class TestDamage:
    SOUND = (DUMMY / "records" / "train.tfrecords").read_bytes()
    STRIDE = len(SOUND) // 12

    def flipped(self, at):
        return self.SOUND[:at] + bytes([self.SOUND[at] ^ 1]) + self.SOUND[at + 1 :]

    @pytest.mark.parametrize(
        ("kind", "kept"), [("cut", 5), ("data", 11), ("length", 11), ("cut gzip", 5)]
    )
    def test_names_the_place_and_can_be_salvaged(self, tmp_path, kind, kept):
        start = 5 * self.STRIDE
        data = {"data": self.flipped(start + 99), "length": self.flipped(start + 1)}.get(
            kind, self.SOUND[: start + 999]
        )
        path = (
            write(
                tmp_path, {"train.tfrecords": gzip.compress(data)[:-20] if "gzip" in kind else data}
            )
            / "train.tfrecords"
        )
        with pytest.raises(
            DatasetError,
            match=rf"train\.tfrecords, record 6 at (unpacked )?offset {start}:.*salvage=True",
        ):
            prepare(path)
        builder = prepare(path, salvage=True)
        assert builder.info.splits["train"].num_examples == kept
        assert "record 6" in listed(builder, "skipped")["train.tfrecords"]

    @pytest.mark.parametrize(
        ("data", "cause"),
        [
            (b"", "empty"),
            (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
            (b"just some text, not records", "not be a TFRecord"),
        ],
    )
    def test_files_that_hold_no_records(self, tmp_path, data, cause):
        with pytest.raises(DatasetError, match=f"a.tfrecord, record 1 at offset 0: .*{cause}"):
            prepare(write(tmp_path / "s", {"a.tfrecord": data, "b.tfrecord": self.SOUND}))

    def test_odd_records_are_skipped(self, tmp_path):
        rows = [{"image": p.tobytes(), "label": 0} for p in drawings(count=30)]
        rows[3]["image"] = rows[3]["image"][:-30]
        del rows[7]["image"]
        assert set(listed(prepare(records(tmp_path / "r", rows)), "skipped")) == {"r#4", "r#8"}

    @given(st.integers(0, len(SOUND) - 1))
    def test_any_flipped_bit_is_noticed(self, tmp_path, at):
        with pytest.raises(DatasetError, match=rf"record {at // self.STRIDE + 1} "):
            planned(write(tmp_path / "s", {"a.tfrecord": self.flipped(at)}), "tfrecord_local")


values = st.one_of(
    st.binary(max_size=70),
    st.lists(st.integers(-3, 300), min_size=1, max_size=40),
    st.lists(st.floats(width=32), min_size=1, max_size=20),
    st.sampled_from([0, 1, 4, 2**62, "cat", encoded(picture(1)), picture(1).tobytes()]),
)
keys = st.sampled_from(
    [
        "image",
        "label",
        "height",
        "width",
        "shape",
        "filename",
        "text",
        "image/object/class/label",
        *(f"image/object/bbox/{s}" for s in ("xmin", "xmax", "ymin", "ymax")),
    ]
)


@given(
    st.dictionaries(keys, values),
    st.lists(st.dictionaries(keys, values, max_size=2), min_size=1, max_size=4),
)
def test_any_records_give_a_result_or_our_error(tmp_path, common, rows):
    path = records(
        tmp_path / "r.tfrecord", [{"image": picture(2).tobytes(), **common, **row} for row in rows]
    )
    try:
        assert planned(path, "tfrecord_local")[1]
    except DatasetError as error:
        assert "r.tfrecord" in str(error) or "label" in str(error)


def test_inspect_builds_nothing(command, tmp_path, data_dir, capsys):
    assert (
        command("inspect", DUMMY / "records" / "train.tfrecords", "-o", tmp_path / "grid.png") == 0
    )
    assert re.search(
        r"12 records(.|\n)*img_raw: bytes x 1, 2,352 bytes(.|\n)*--shape 28 28 3(.|\n)*1  6",
        capsys.readouterr().out,
    )
    assert Image.open(tmp_path / "grid.png").width > 500
    assert (
        command("inspect", records(tmp_path / "t.tfrecord", [{"price": 1.5, "city": "Oslo"}] * 3))
        == 0
    )
    assert re.search(
        r"3 records(.|\n)*city: bytes.*Oslo(.|\n)*price: float", capsys.readouterr().out
    )
    assert not data_dir.exists()


@pytest.mark.parametrize("flags", [[], ["--raw"]])
def test_exported_records_parse_with_the_printed_code(command, pets, tmp_path, capsys, flags):
    assert command("export", pets, tmp_path / "out", "--format", "tfrecord", *flags) == 0
    printed = {"tf": tf}
    exec(capsys.readouterr().out.partition("\n\n")[2], printed)
    parsed = [
        printed["parse"](record)
        for record in tf.data.TFRecordDataset(tmp_path / "out" / "test.tfrecord")
    ]
    assert sorted((tuple(image.shape), int(label)) for image, label in parsed) == [
        ((24, 32, 3), n) for n in (0, 0, 1, 1)
    ]
    assert labels(prepare(tmp_path / "out")) == labels(prepare(pets))


def boxes_record(n, ids, texts):
    sides = {
        f"image/object/bbox/{s}": np.full(len(texts), 0.2 if "min" in s else 0.8)
        for s in ("xmin", "ymin", "xmax", "ymax")
    }
    example = tf.train.Example()
    for key, value in {"image/encoded": jpeg(drawings()[n]), **sides}.items():
        example.features.feature[key].CopyFrom(feature(value))
    example.features.feature["image/object/class/text"].bytes_list.value.extend(
        map(str.encode, texts)
    )
    if ids:
        example.features.feature["image/object/class/label"].int64_list.value.extend(ids)
    return example.SerializeToString()


TWO_NAMES = (
    "item {id: 1 name: 'n01' display_name: 'cat'} item {id: 2 name: 'n02' display_name: 'dog'}"
)


@pytest.mark.parametrize(
    ("ids", "texts", "label_map", "kept", "lost"),
    [
        ([1, 2, 2], ["cat", "", "dog"], "", [0, 1, 1], ""),
        ([1, 2, 0], ["cat", "dog", ""], "", [0, 1], "object 3"),
        ([1, 2, 0], ["n01", "dog", ""], TWO_NAMES, [0, 1], "object 3"),
        ([], ["dog", "", "n01"], TWO_NAMES, [1, 0], "object 2"),
        ([1, 1], ["cat", "dog"], TWO_NAMES, [0], "its text is 'dog'"),
    ],
)
def test_class_texts_of_objects(tmp_path, ids, texts, label_map, kept, lost):
    source = write(tmp_path / "s", {"map.pbtxt": label_map})
    with tf.io.TFRecordWriter(str(source / "train.record")) as writer:
        writer.write(boxes_record(0, ids, texts))
    builder = prepare(source)
    (example,) = examples(builder).values()
    assert (example["objects"]["label"].tolist(), len(manifest(builder)["class_names"])) == (
        kept,
        2,
    )
    skipped = list(listed(builder, "skipped").values())
    assert [lost in reason for reason in skipped] == [True] * bool(lost)


def test_a_pictures_text_label_may_be_a_display_name(tmp_path):
    source = write(tmp_path / "s", {"map.pbtxt": TWO_NAMES})
    records(
        source / "train.record",
        [
            {"image": jpeg(p), "label": name}
            for p, name in zip(drawings(), (b"dog", b"n01"), strict=False)
        ],
    )
    assert {name: label for name, (_, label) in labels(prepare(source)).items()} == {
        "train.record#1": "n02",
        "train.record#2": "n01",
    }
