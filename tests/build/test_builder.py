"""The builder, as TFDS's users meet it."""

import functools
import json
import os
import pickle
import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests.helpers import (
    DUMMY,
    PROGRAMS,
    ROOT,
    encoded,
    examples,
    labels,
    picture,
    plain,
    snapshot,
    write,
    write_classes,
)
from tfds_catsdogs import DatasetError, prepare
from tfds_catsdogs.base import files

pytestmark = pytest.mark.slow


def load(source=None, **options):
    arguments = {"source": source, **options} if source else options
    return tfds.load("catsdogs_local", builder_kwargs=arguments, with_info=True)[1]


def build_id(info):
    return info.metadata["tfds_catsdogs"]["build_id"]


def test_load_with_slices_and_supervised_pairs(pets):
    dataset, info = tfds.load(
        "catsdogs_local",
        builder_kwargs={"source": pets},
        split="train[:50%]",
        as_supervised=True,
        with_info=True,
    )
    assert [image.shape for image, _ in dataset] == [(24, 32, 3)] * 8
    assert info.features["label"].names == ["cat", "dog"]


def test_show_examples_and_dataframe(pets):
    builder = prepare(pets)
    dataset = builder.as_dataset("train")
    assert len(tfds.show_examples(dataset, builder.info).axes) == 9
    assert set(tfds.as_dataframe(dataset, builder.info)["label"]) == {0, 1}


def test_the_summary_ends_with_a_call_that_loads_the_dataset(pets, capsys):
    write(pets, {"cat/bad.jpg": b""})
    prepare(pets, image_size=(8, 12), splits={"train": 0.5, "val": 0.5})
    summary = capsys.readouterr().err
    assert "cat/bad.jpg: the file is empty" in summary
    loaded = eval(summary.splitlines()[-1])
    assert next(iter(loaded["validation"]))["image"].shape == (8, 12, 3)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("file_format", ["array_record", "parquet"])
def test_data_source(pets, file_format):
    expected = examples(prepare(pets))
    source = tfds.data_source(
        "catsdogs_local", split="test", builder_kwargs={"source": pets, "file_format": file_format}
    )
    assert len(source) == 4
    for example in source:
        assert example["label"] == expected[example["image/filename"].decode()]["label"]


@pytest.mark.parametrize("storage", ["encoded", "raw"])
def test_stored_size_and_colour(pets, storage):
    found = examples(prepare(pets, image_size=(10, 14), color_mode="grayscale", storage=storage))
    truth = np.asarray(picture("cat/0.jpg").resize((14, 10), 2).convert("L"), int)
    assert np.abs(found["cat/0.jpg"]["image"][..., 0] - truth).mean() < 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"storage": "raw"}, "needs a fixed size"),
        ({"image_size": (0, 3)}, "positive"),
        ({"splits": {"train": 0.5}}, "add up to 1"),
        ({"class_names": ["cat", "cow"]}, "'cow'"),
        ({"class_names": "cat"}, "Give a list"),
        ({"color_mode": "cmyk"}, "Choose from"),
        ({"imagesize": 3}, "Did you mean 'image_size'"),
        ({"limits": {"pixels": 3}}, "max_pixels"),
        ({"group_by": "("}, "regular expression"),
        ({"num_shards": 9}, "fewer shards"),
        ({"data_dir": "s3://bucket/data"}, "only local paths and gs://"),
    ],
)
def test_bad_options_name_the_remedy(pets, options, message):
    with pytest.raises(DatasetError, match=message):
        prepare(pets, **options)


def swap_keeping_times(root):
    first, second = root / "cat/0.jpg", root / "dog/0.jpg"
    size = max(first.stat().st_size, second.stat().st_size)
    assert first.stat().st_size == size
    before = first.stat()
    first.write_bytes(second.read_bytes().ljust(size, b"\0"))
    os.utime(first, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "added": lambda root: write(root, ["cat/new.jpg"]),
    "removed": lambda root: (root / "cat/0.jpg").unlink(),
    "moved": lambda root: (root / "cat/0.jpg").rename(root / "dog/moved.jpg"),
    "edited": lambda root: (root / "cat/0.jpg").write_bytes(encoded(picture("other"))),
    "edited within its size and time": swap_keeping_times,
    "new class": lambda root: write_classes(root, {"bird": 3}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_source_gives_what_a_first_build_would(pets, tmp_path, change):
    (pets / "cat/0.jpg").write_bytes((pets / "cat/0.jpg").read_bytes().ljust(5000, b"\0"))
    builder = prepare(pets)
    before = plain(examples(builder))
    CHANGES[change](pets)
    with pytest.raises(DatasetError, match="stale"):
        tfds.load("catsdogs_local", builder_kwargs={"source": pets}, download=False)
    builder.download_and_prepare()
    assert before != plain(examples(builder)) == plain(examples(prepare(pets, tmp_path / "fresh")))


def test_an_unchanged_source_is_not_read(pets, monkeypatch):
    first = load(pets)
    write(pets, {".DS_Store": b"litter"})
    monkeypatch.setattr(files.File, "head", None)
    monkeypatch.setattr("hashlib.file_digest", None)
    assert build_id(load(pets)) == build_id(prepare(pets).info) == build_id(first)


def test_new_times_alone_do_not_rebuild(pets):
    first = load(pets)
    os.utime(pets / "cat/0.jpg", (1, 1))
    assert build_id(load(pets)) == build_id(first)


def test_sources_and_options_have_their_own_builds(pets, tmp_path):
    other = write_classes(tmp_path / "elsewhere" / "pets", {"ant": 5, "bee": 5})
    assert load(pets).features["label"].names == ["cat", "dog"]
    assert load(other).features["label"].names == ["ant", "bee"]
    assert load(pets, class_names=["dog", "cat"]).features["label"].names == ["dog", "cat"]
    assert labels(prepare(pets, seed=1)) != labels(prepare(pets))


def test_a_gone_source_opens_its_last_build(pets, capsys):
    before = labels(prepare(pets))
    shutil.rmtree(pets)
    assert labels(prepare(pets)) == before
    assert "is gone" in capsys.readouterr().err
    with pytest.raises(FileNotFoundError, match="does not exist"):
        prepare(pets, seed=5)


def test_a_failed_rebuild_leaves_the_last_build(pets):
    builder = prepare(pets, on_error="raise")
    before = snapshot(builder.data_path.parent)
    write(pets, {"cat/bad.jpg": b"nonsense"})
    with pytest.raises(DatasetError, match=r"cat/bad\.jpg"):
        prepare(pets, on_error="raise", overwrite=True)
    assert snapshot(builder.data_path.parent) == before


@pytest.mark.parametrize(
    "victim", ["*train*", "dataset_info.json", "features.json", "metadata.json"]
)
def test_a_damaged_build_is_remade(pets, victim):
    builder = prepare(pets)
    before = labels(builder)
    next(builder.data_path.glob(victim)).write_bytes(b"{")
    assert labels(prepare(pets)) == before


def test_a_trial_build_is_not_mistaken_for_the_whole(pets):
    builder = tfds.builder("catsdogs_local", source=pets)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(max_examples_per_split=2)
    )
    assert builder.info.splits.total_num_examples == 4
    assert load(pets).splits.total_num_examples == 20


def test_info_taken_before_preparing_is_filled_in(pets):
    builder = tfds.builder("catsdogs_local", source=pets)
    info = builder.info
    builder.download_and_prepare()
    assert info.splits["train"].num_examples == 16


def test_pickling_keeps_the_options(pets):
    builder = prepare(pets, image_size=(4, 4), file_format="parquet")
    assert pickle.loads(pickle.dumps(builder)).as_data_source("test")[0]["image"].shape == (4, 4, 3)


def test_a_data_directory_inside_the_source_is_no_part_of_it(pets):
    first = prepare(pets, pets / "built")
    assert build_id(prepare(pets, pets / "built").info) == build_id(first.info)


class TestBareName:
    def test_builds_the_sample_and_says_so(self, capsys):
        assert load().splits.total_num_examples == 200
        assert "bundled sample" in capsys.readouterr().err

    def test_remembers_and_rechecks_manual_dir(self, pets):
        load()
        config = tfds.download.DownloadConfig(manual_dir=pets)
        tfds.load("catsdogs_local", download_and_prepare_kwargs={"download_config": config})
        write(pets, ["cat/new.jpg"])
        assert load().splits.total_num_examples == 21

    def test_uses_the_standard_manual_directory(self, data_dir):
        write_classes(data_dir / "downloads" / "manual", {"ant": 5, "bee": 5})
        assert load().features["label"].names == ["ant", "bee"]

    def test_lists_other_builds_rather_than_give_the_sample(self, pets):
        load()
        prepare(pets)
        with pytest.raises(DatasetError, match=f"already built.*\n.*{pets}"):
            load()

    def test_a_wrong_source_is_never_the_sample(self, tmp_path):
        with pytest.raises(DatasetError, match="does not exist"):
            load(tmp_path / "typo")


@pytest.fixture
def tfds_build(run):
    return functools.partial(run, PROGRAMS / "tfds", "build")


def test_tfds_build_with_stock_flags(tfds_build, pets, tmp_path, data_dir):
    common = ["catsdogs_local", "--imports", "tfds_catsdogs", "--data_dir", data_dir]
    tfds_build(
        *common,
        "--manual_dir",
        pets,
        "--num_shards",
        2,
        "--publish_dir",
        tmp_path / "out",
        cwd=tmp_path,
    )
    assert load().splits["train"].num_shards == 2
    published = tfds.load("catsdogs_local", data_dir=tmp_path / "out")
    assert len(list(published["train"])) == 16
    assert not any(str(tmp_path).encode() in data for data in snapshot(tmp_path / "out").values())

    config = json.dumps({"name": "small", "source": str(pets), "image_size": [6, 6]})
    tfds_build(
        *common,
        "--config",
        config,
        "--file_format",
        "parquet",
        "--max_examples_per_split",
        3,
        "--overwrite",
        cwd=tmp_path,
    )
    small = tfds.data_source("catsdogs_local/small", data_dir=data_dir, split="train")
    assert [example["image"].shape for example in small] == [(6, 6, 3)] * 3


@pytest.mark.parametrize(
    ("package", "name", "source"),
    [
        ("tfds_catsdogs", "catsdogs_local", "folders"),
        ("tfds_roboflow", "roboflow_local", "roboflow/voc"),
    ],
)
def test_tfds_build_by_path_in_a_clone(tfds_build, package, name, source, data_dir):
    tfds_build(package, "--manual_dir", DUMMY / source, "--file_format", "array_record", cwd=ROOT)
    assert len(tfds.data_source(name, data_dir=data_dir)["test"]) == (
        4 if source == "folders" else 1
    )


def test_importing_registers_the_builders_without_tensorflow(python):
    code = """import sys, tfds_roboflow, tensorflow_datasets as tfds
names = [tfds.builder_cls(f"{n}_local").name for n in ("catsdogs", "roboflow", "tfrecord")]
print(names, "tensorflow" in sys.modules)"""
    assert python(code).stdout.strip().endswith("'tfrecord_local'] False")


@pytest.mark.parametrize("name", ["catsdogs_local", "roboflow_local", "tfrecord_local"])
def test_builders_carry_catalog_metadata(name):
    metadata = tfds.builder_cls(name).get_metadata()
    assert metadata.description.startswith("Your own")
    assert metadata.citation.startswith("@misc")
    assert "content.data-type.image" in metadata.tags
