import json
import os
import pathlib
import shutil
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests.helpers import DUMMY, edit, encoded, manifest, oriented, picture, textured, write
from tfds_catsdogs import DatasetError, prepare, report
from tfds_catsdogs.base.tfds_private import Example
from tfds_catsdogs.build import check
from tfds_catsdogs.build.writing import encoding
from tfds_catsdogs.duplicates import fingerprints
from tfds_catsdogs.imaging import images
from tfds_catsdogs.source import listing
from tfds_catsdogs.store.dataset import StoredDataset

pytestmark = pytest.mark.filterwarnings("ignore:.*(in train before|ids shifted)")


def whole(builder):
    stored = StoredDataset(builder)
    about = {
        k: v for k, v in manifest(builder).items() if k not in ("build_id", "files", "checksums")
    }
    records = {
        split: [Example.FromString(record) for record in stored.serialized(split)]
        for split in stored.splits
    }
    lengths = {name: (s.shard_lengths, s.num_bytes) for name, s in builder.info.splits.items()}
    return about, records, lengths, stored.outcomes()


@pytest.fixture
def decoded(monkeypatch):
    """Each decoding, by the check, the conversion or a fingerprint."""
    calls = []
    for module, name in [
        (check.repairs, "examine"),
        (encoding, "decode"),
        (fingerprints, "decode"),
    ]:
        real = getattr(module, name)

        def counting(*arguments, real=real, **options):
            calls.append(real)
            return real(*arguments, **options)

        monkeypatch.setattr(module, name, counting)
    return calls


@pytest.mark.parametrize(
    "options",
    [{}, {"storage": "raw"}, {"file_format": "parquet"}, {"file_format": "array_record"}],
    ids=str,
)
def test_no_unchanged_picture_is_decoded_again(pets, tmp_path, decoded, options):
    options = {"image_size": (16, 16), **options}
    prepare(pets, **options)
    assert len(decoded) == 40
    write(pets, ["ant/new.jpg"])
    (pets / "cat/1.jpg").rename(pets / "dog/moved.jpg")
    os.utime(pets / "cat/2.jpg")
    prepare(pets, **options)
    assert len(decoded) == 42
    prepare(pets, fixes={"relabel": {"cat/3.jpg": "dog"}}, **options)
    builder = prepare(pets, split_seed=4, **options)
    assert len(decoded) == 42
    assert whole(builder) == whole(prepare(pets, tmp_path / "fresh", split_seed=4, **options))


def test_an_archive_with_one_more_file(pets, tmp_path, decoded):
    prepare(shutil.make_archive(tmp_path / "pets", "gztar", pets))
    write(pets, ["cat/new.jpg"])
    prepare(shutil.make_archive(tmp_path / "pets", "gztar", pets))
    assert len(decoded) == 21


def test_a_report_decodes_only_new_pictures(pets, decoded):
    first = report(pets)
    assert report(pets) == first and len(decoded) == 40
    write(pets, ["cat/new.jpg"])
    report(pets)
    assert len(decoded) == 42


@pytest.mark.parametrize("damage", ["gone", "garbage", "cut", "flipped", "shard"])
def test_damage_only_costs_time(pets, data_dir, tmp_path, damage):
    builder = prepare(pets, image_size=(16, 16))
    path = data_dir / ".picture-facts/facts.sqlite"
    if damage == "shard":
        path = next(builder.data_path.glob("*train*"))
    data = path.read_bytes()
    changed = {
        "garbage": b"x" * len(data),
        "cut": data[: len(data) // 2],
        "flipped": data.replace(b"[24, 32]", b"[42, 32]").replace(b'"JPEG"', b'"WEBP"'),
        "shard": data[:3000] + bytes([data[3000] ^ 1]) + data[3001:],
    }.get(damage)
    assert changed != data
    path.unlink() if changed is None else path.write_bytes(changed)
    write(pets, ["cat/new.jpg"])
    fresh = prepare(pets, tmp_path / "fresh", image_size=(16, 16))
    assert whole(prepare(pets, image_size=(16, 16))) == whole(fresh)


def test_clean_removes_the_facts_and_overwrite_ignores_them(pets, data_dir, command, decoded):
    prepare(pets)
    prepare(pets, overwrite=True)
    assert len(decoded) == 40
    assert command("clean") == 0 and not (data_dir / ".picture-facts").exists()


NAMES = st.builds(
    "{}/{}.{}".format, st.sampled_from("abc"), st.integers(0, 4), st.sampled_from(["jpg", "png"])
)
EDITS = st.tuples(
    st.sampled_from(["write", "webp", "spoil", "remove", "rename", "copy"]), NAMES, NAMES
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "split_seed": st.integers(0, 1),
        "image_size": st.sampled_from([(8, 8), (24, 32)]),
        "color_mode": st.just("grayscale"),
        "duplicates": st.sampled_from(["drop", "drop_leaks"]),
        "fixes": st.sampled_from([{"rename": {"d": "z"}}, {"relabel": {"d/0.jpg": "e"}}]),
    },
)


@pytest.mark.slow
@settings(max_examples=max(settings.default.max_examples // 3, 1))
@given(st.lists(st.tuples(st.lists(EDITS, max_size=4), OPTIONS), min_size=2, max_size=4))
def test_any_rebuild_equals_a_fresh_build(rounds):
    with tempfile.TemporaryDirectory() as temporary:
        root = pathlib.Path(temporary)
        source = write(root / "s", [f"{c}/{n}.jpg" for c in "abde" for n in range(3)])
        for number, (edits, options) in enumerate(rounds):
            for kind, name, other in edits:
                path = source / name
                if kind in ("write", "webp", "spoil"):
                    content = encoded(picture(other), "WEBP" if kind == "webp" else "JPEG")
                    write(source, {name: content[:200] if kind == "spoil" else content})
                elif path.exists() and name != other:
                    write(source, {} if kind == "remove" else {other: path.read_bytes()})
                    if kind != "copy":
                        path.unlink()
            fresh = prepare(source, root / f"fresh{number}", **options)
            assert whole(prepare(source, root / "data", **options)) == whole(fresh)


def mirrored(path):
    ImageOps.mirror(Image.open(path)).save(path)


def in_coco(change):
    def edited(source):
        path = source / "train/_annotations.coco.json"
        document = json.loads(path.read_text())
        change(document["annotations"][0])
        path.write_text(json.dumps(document))

    return edited


def in_yolo(column, value):
    def edited(source):
        path = source / "train/labels/both_jpg.rf.01.txt"
        first, *rest = path.read_text().splitlines()
        numbers = first.split()
        numbers[column] = value(numbers[column])
        path.write_text("\n".join([" ".join(numbers), *rest]))

    return edited


def without_a_corner(annotation):
    del annotation["segmentation"][0][2:4]


EDITS_OF_ANNOTATIONS = {
    "box": ("yolo", in_yolo(3, lambda width: str(float(width) / 2))),
    "class": ("yolo", in_yolo(0, lambda label: str(1 - int(label)))),
    "crowd": ("coco-polygons", in_coco(lambda annotation: annotation.update(iscrowd=1))),
    "outline": ("coco-polygons", in_coco(without_a_corner)),
    "corner": ("yolo-oriented", in_yolo(1, lambda x: "0.3")),
    "keypoint": ("yolo-pose", in_yolo(7, lambda visibility: "1")),
    "mask": ("mask", lambda source: mirrored(next(source.glob("train/both*_mask.png")))),
}


@pytest.mark.parametrize("kind", EDITS_OF_ANNOTATIONS)
def test_changed_annotations_are_not_reused(export, tmp_path, kind):
    name, change = EDITS_OF_ANNOTATIONS[kind]
    source = export(name, tmp_path)
    before = whole(prepare(source, image_size=(32, 32)))
    change(source)
    after = whole(prepare(source, image_size=(32, 32)))
    assert after[1] != before[1]
    assert after == whole(prepare(source, tmp_path / "new", image_size=(32, 32)))


def with_masks(image):
    values = np.repeat(np.arange(3, dtype=np.uint8), 8)[None].repeat(24, 0)
    mask = encoded(Image.fromarray(values), "PNG")
    files = {"classes.txt": "background\ncat\ndog"}
    for n in range(3):
        files |= {f"images/{n}.jpg": image(picture(n, (24, 24))), f"masks/{n}.png": mask}
    return files


def with_objects(*objects):
    document = {
        "images": [{"id": 0, "file_name": "0.jpg"}],
        "categories": [{"id": 1, "name": "a"}],
        "annotations": [
            {"image_id": 0, "category_id": 1, "bbox": [0, 0, 9, 9], **one} for one in objects
        ],
    }
    return {"train/0.jpg": None, "train/_annotations.coco.json": json.dumps(document)}


def runs(*counts):
    return {"segmentation": {"size": [24, 32], "counts": [*counts, 24 * 32 - sum(counts)]}}


DEEP = {
    f"{name}/0.png": encoded(Image.fromarray(np.arange(64, dtype="u2").reshape(8, 8) * step), "PNG")
    for name, step in (("a", 500), ("b", 900))
}
CROPS = {"label_from": "object_crops", "image_size": (8, 8)}
# The files and options of a build, and then of one that differs in a single part of a recipe.
VARIATIONS = {
    "mask ids": [(with_masks(encoded), {"fixes": {"rename": {"cat": to}}}) for to in (None, "dog")],
    "mask turn": [
        (with_masks(lambda image: oriented(image, 6)), {"annotation_frame": frame})
        for frame in ("stored", "upright")
    ],
    "run lengths": [(with_objects(runs(0, count)), {}) for count in (5, 9)],
    "flags": [(with_objects({"iscrowd": n}, {"iscrowd": 1 - n}), {}) for n in (0, 1)],
    "crop": [(with_objects({"bbox": [x, 0, 9, 9]}), CROPS) for x in (0, 12)],
    "value range": [(DEEP, {"value_range": (0, white)}) for white in (30_000, 60_000)],
}


@pytest.mark.parametrize("part", VARIATIONS)
def test_every_part_of_a_recipe_counts(tmp_path, part):
    before, after = (
        whole(prepare(write(tmp_path / "s", files), **options))
        for files, options in VARIATIONS[part]
    )
    assert after[1] != before[1]
    assert after == whole(prepare(tmp_path / "s", tmp_path / "new", **VARIATIONS[part][1][1]))


def test_changed_numbers_are_not_reused(make_source, tmp_path):
    table = "file,score\n" + "".join(f"{n}.jpg,{n}.5\n" for n in range(9))
    source = make_source({**dict.fromkeys(f"{n}.jpg" for n in range(9)), "labels.csv": table})
    prepare(source)
    edit(source / "labels.csv", "3.5", "7.25")
    assert whole(prepare(source)) == whole(prepare(source, tmp_path / "new"))


@pytest.mark.parametrize(
    "options",
    [
        {"image_size": (8, 8)},
        {"color_mode": "grayscale"},
        {"storage": "raw"},
        {"fast_decode": False},
    ],
    ids=str,
)
def test_pictures_converted_another_way_are_not_reused(make_source, tmp_path, options):
    source = make_source(
        {f"{c}/{n}.jpg": encoded(textured(n + ord(c))) for c in "ab" for n in (0, 9)}
    )
    before = whole(prepare(source, image_size=(12, 12)))
    options = {"image_size": (12, 12), **options}
    assert before[1] != whole(prepare(source, **options))[1]
    assert whole(prepare(source, **options)) == whole(prepare(source, tmp_path / "new", **options))


def test_two_folders_that_swap_names(tmp_path, monkeypatch):
    """BMP files have one size, and here all have the same times."""
    stamp = listing._stamp
    same_times = {"st_mtime_ns": 0, "st_ctime_ns": 0}
    monkeypatch.setattr(listing, "_stamp", lambda status: stamp(os.stat_result(status, same_times)))
    files = {f"{c}/{n}.bmp": encoded(picture((c, n)), "BMP") for c in "ab" for n in range(3)}
    prepare(source := write(tmp_path / "s", files))
    for old, new in ("ac", "ba", "cb"):
        (source / old).rename(source / new)
    assert whole(prepare(source)) == whole(prepare(source, tmp_path / "new"))


@pytest.mark.parametrize("error", [MemoryError(), OSError("out of memory when reading image file")])
def test_a_lack_of_memory_is_not_taken_for_damage(make_source, monkeypatch, error):
    def failing(*arguments):
        raise error

    source = make_source(["a/0.jpg", "a/1.png", "b/2.jpg"])
    with monkeypatch.context() as starved:
        starved.setattr(images, "open_as", failing)
        with pytest.raises(DatasetError, match=r"a/1\.png: memory ran out"):
            prepare(source)
    assert prepare(source).info.splits.total_num_examples == 3


def test_records_are_reused(tmp_path, decoded):
    source = DUMMY / "roboflow/tfrecord"
    prepare(source, image_size=(16, 16))
    count = len(decoded)
    prepare(source, image_size=(16, 16), resplit=True)
    assert len(decoded) == count
