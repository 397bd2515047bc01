"""Test images never reach training through a second build without a warning."""

import pytest
import tensorflow_datasets as tfds

from tests.helpers import DUMMY, labels, write, write_classes
from tfds_catsdogs import (
    LeakWarning,
    class_weights,
    keras_dataset,
    load_data,
    numpy_batches,
    prepare,
    report,
    to_numpy,
)
from tfds_catsdogs.store import leaks

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]


def side(builder, split):
    return {
        name
        for name, (own, _) in labels(tfds.builder_from_directory(builder.data_dir)).items()
        if own == split
    }


def test_split_seed_is_the_same_split_in_every_function(pets, command, capsys):
    builder = prepare(pets, split_seed=42)
    assert builder.data_dir == prepare(pets, seed=42).data_dir != prepare(pets).data_dir
    options = {"split_seed": 42, "with_filenames": True}
    train = next(numpy_batches(pets, seed=7, shuffle=True, **options))[2]
    test = to_numpy(pets, "test", seed=7, **options)[2]
    assert (set(train), set(test)) == (side(builder, "train"), side(builder, "test"))
    assert set(load_data(pets, **options)[1][2]) == set(test)
    assert report(pets, split_seed=42)["name"].endswith(builder.builder_config.name)
    images = next(keras_dataset(pets, "test", split_seed=42, normalize=None).as_numpy_iterator())[0]
    assert (images == to_numpy(builder, "test")[0]).all()
    assert command("build", pets, "--split-seed", 42) == 0
    assert builder.builder_config.name in capsys.readouterr().out


@pytest.mark.parametrize("read_one", [to_numpy, class_weights])
def test_seed_warns_where_it_chooses_the_split(pets, read_one):
    with pytest.warns(UserWarning, match="split_seed=42") as caught:
        read_one(pets, "train", seed=42)
    assert caught[0].filename == __file__
    read_one(DUMMY / "folders", seed=42, **({"image_size": (4, 4)} if read_one is to_numpy else {}))


def through_tfds(source, split, **options):
    return tfds.load("catsdogs_local", builder_kwargs={"source": source, **options}, split=split)


@pytest.mark.parametrize("read", [keras_dataset, to_numpy, numpy_batches, through_tfds])
@pytest.mark.parametrize("order", [1, -1], ids=["train first", "test first"])
def test_one_side_of_each_of_two_builds_warns(pets, read, order):
    count = len(side(prepare(pets), "train") & side(prepare(pets, split_seed=1), "test"))
    first, second = [("train", {}), ("test", {"split_seed": 1})][::order]
    read(pets, first[0], **first[1])
    with pytest.warns(LeakWarning, match=f"^{count} held-out image"):
        read(pets, second[0], **second[1])


def test_a_validated_training_run_still_warns_of_a_foreign_test_set(pets):
    shares = {"train": 0.8, "validation": 0.2}
    for split in shares:
        keras_dataset(pets, split, splits=shares, split_seed=3)
    with pytest.warns(LeakWarning):
        to_numpy(pets, "test")


def test_a_rebuild_that_moves_pictures_warns(pets):
    keras_dataset(pets, "train")
    write(pets, [f"{name}/more{n}.jpg" for name in ("cat", "dog") for n in range(40)])
    for name in side(prepare(pets), "test"):
        if "more" in name:
            (pets / name).unlink()
    with pytest.warns(match="in train before"), pytest.warns(LeakWarning, match="rebuilt"):
        to_numpy(pets, "test")


@pytest.mark.parametrize("order", [("train", "test"), ("test", "train")])
def test_a_loop_over_seeds_is_quiet(pets, order):
    for seed in range(4):
        for split in order:
            assert len(to_numpy(pets, split, split_seed=seed)[1]) in (4, 16)
    load_data(pets, seed=5)
    through_tfds(pets, None, seed=6)
    assert not any(reads.doubt for reads in leaks._by_source[str(pets)].values())


def test_a_train_read_that_never_comes_is_warned_of_at_exit(python, pets):
    code = """import sys, tfds_catsdogs as cd
for seed, split in [(0, "test"), (0, "train"), (1, "test")]:
    cd.prepare(sys.argv[1], split_seed=seed, file_format="parquet").as_data_source(split)"""
    assert "LeakWarning" in python(code, pets).stderr


def test_only_pictures_that_were_read_count(pets, tmp_path):
    train = to_numpy(pets, "train", with_filenames=True, num_shards=2)[2]
    leaked = [name in side(prepare(pets, split_seed=1), "test") for name in train]
    leaks._by_source.pop(str(pets))
    safe = leaked.index(False, 8)
    to_numpy(pets, f"train[{safe}:{safe + 1}]")
    to_numpy(pets, "test", split_seed=1)
    to_numpy(pets, "test", storage="raw", image_size=(4, 4))
    to_numpy(write_classes(tmp_path / "same images", {"cat": 10, "dog": 10}), split_seed=2)
    risky = leaked.index(True)
    with pytest.warns(LeakWarning, match=r"^1 held-out image "):
        to_numpy(pets, f"train[{risky}:{risky + 1}]")
