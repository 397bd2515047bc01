import os
import pathlib
import shutil
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import DUMMY, edit, encoded, manifest, picture, write
from tfds_catsdogs import prepare, report
from tfds_catsdogs.build import check, encoding
from tfds_catsdogs.imaging import looks
from tfds_catsdogs.store.dataset import StoredDataset

pytestmark = pytest.mark.filterwarnings("ignore:.*(in train before|ids shifted)")


def whole(builder):
    stored = StoredDataset(builder)
    about = {
        k: v for k, v in manifest(builder).items() if k not in ("build_id", "files", "checksums")
    }
    records = {
        split: [
            {key: repr(value) for key, value in stored.parse(record).items() if key != "image"}
            | {"image": stored.parse(record)["image"]}
            for record in stored.serialized(split)
        ]
        for split in stored.splits
    }
    lengths = {name: (s.shard_lengths, s.num_bytes) for name, s in builder.info.splits.items()}
    return about, records, lengths, stored.outcomes()


@pytest.fixture
def decoded(monkeypatch):
    """Each decoding, by the check, the conversion or a look."""
    calls = []
    for module, name in [(check.repairs, "examine"), (encoding, "decode"), (looks, "decode")]:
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


@pytest.mark.parametrize(
    ("name", "file", "old", "new"),
    [
        ("coco-polygons", "train/_annotations.coco.json", '"iscrowd": 0', '"iscrowd": 1'),
        ("yolo-pose", "train/labels/both_jpg.rf.01.txt", " 2", " 1"),
        ("mask", "train/_classes.csv", "cat", "cat"),
    ],
)
def test_changed_annotations_are_not_reused(export, tmp_path, name, file, old, new):
    source = export(name, tmp_path)
    prepare(source, image_size=(32, 32))
    edit(source / file, old, new)
    options = {"image_size": (32, 32), "fixes": {"rename": {"cat": "dog"}} if old == new else None}
    assert whole(prepare(source, **options)) == whole(prepare(source, tmp_path / "new", **options))


def test_records_are_reused(tmp_path, decoded):
    source = DUMMY / "roboflow/tfrecord"
    prepare(source, image_size=(16, 16))
    count = len(decoded)
    prepare(source, image_size=(16, 16), resplit=True)
    assert len(decoded) == count
