"""`based_on`, `resplit` and `folds`."""

import collections
import shutil

import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests.helpers import (
    ROOT,
    encoded,
    examples,
    labels,
    manifest,
    notes,
    textured,
    write,
    write_classes,
)
from tfds_catsdogs import DatasetError, diff, folds, keras_dataset, prepare, publish, report


@pytest.fixture
def photos(make_source):
    files = {
        f"{c}/{n}.jpg": encoded(textured(n + 100 * len(c)))
        for c in ("cat", "dogs")
        for n in range(10)
    }
    return make_source(files)


def splits(builder):
    return {name: split for name, (split, _) in labels(builder).items()}


@pytest.mark.parametrize("options", [{}, {"image_size": (64, 64)}], ids=["kept", "resized"])
@pytest.mark.parametrize("base", ["builder", "entry", "older entry"])
def test_splits_and_ids_stay(photos, tmp_path, base, options):
    earlier = prepare(photos, split_seed=3, **options)
    before = splits(earlier)
    if base != "builder":
        earlier = publish(earlier, "pets", tmp_path / "catalog")
    if base == "older entry":
        (earlier / "examples.json").unlink()
    trained = [name for name, split in before.items() if split == "train"]
    for name in trained:
        smaller = Image.open(photos / name).resize((100, 75))
        write(photos, {name.replace("/", "/copy-"): encoded(smaller)})
    (photos / trained[0]).unlink()
    held_out = next(name for name, split in before.items() if split == "test")
    (photos / held_out).rename(photos / "cat/renamed.jpg")
    write(photos, {f"bird/{n}.jpg": encoded(textured(n + 900)) for n in range(10)})

    builder = prepare(photos, based_on=earlier, **options)
    after = splits(builder)
    assert manifest(builder)["class_names"] == ["cat", "dogs", "bird"]
    assert all(after[name] == before[name] for name in before.keys() & after.keys())
    assert after["cat/renamed.jpg"] == "test"
    assert {split for name, split in after.items() if "copy-" in name} == {"train"}
    birds = collections.Counter(split for name, split in after.items() if "bird" in name)
    assert birds == {"train": 8, "test": 2}


def test_new_pictures_fill_towards_the_earlier_fractions(pets):
    earlier = prepare(pets, splits={"train": 0.6, "validation": 0.2, "test": 0.2})
    write_classes(pets, {"cat": 20, "dog": 20})
    counts = collections.Counter(labels(prepare(pets, based_on=earlier)).values())
    assert [counts[split, "dog"] for split in ("train", "validation", "test")] == [12, 4, 4]


def test_an_export_that_reshuffles_is_overruled(make_source):
    source = make_source(
        [f"{s}/{c}/{s}{n}.jpg" for s in ("train", "test") for c in "ab" for n in range(2)]
    )
    earlier = prepare(source)
    (source / "train/a/train0.jpg").rename(source / "test/a/moved.jpg")
    builder = prepare(source, based_on=earlier)
    assert splits(builder)["test/a/moved.jpg"] == "train" and "overruled" in notes(builder)


def test_classes_keep_their_ids_when_gone_or_renamed(tmp_path):
    source = write_classes(tmp_path / "s", {"ant": 3, "cat": 3, "dog": 3})
    earlier = prepare(source)
    shutil.rmtree(source / "ant")
    builder = prepare(source, based_on=earlier, fixes={"rename": {"cat": "puss"}})
    assert manifest(builder)["class_names"] == ["ant", "puss", "dog"]
    with pytest.raises(DatasetError, match="another order"):
        prepare(source, based_on=earlier, class_names=["dog", "cat"])
    with pytest.raises(DatasetError, match="holds no dataset"):
        prepare(source, based_on=source)


@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_it_works_with_what_earlier_releases_stored(release, make_source):
    folder = next((ROOT / "tests/released" / release).glob("data/catsdogs_local/f*/1.0.0"))
    old = tfds.builder_from_directory(folder)
    before = labels(old)
    found = examples(old)
    source = make_source(
        {
            f"{c}/{n}.png": encoded(Image.fromarray(found[name]["image"]), "PNG")
            for n, (name, (_, c)) in enumerate(before.items())
        }
    )
    builder = prepare(source, based_on=folder, split_seed=5)
    after = labels(builder)
    assert [after[f"{c}/{n}.png"] for n, (_, c) in enumerate(before.values())] == [*before.values()]
    assert len(diff(folder, builder)["added"]) == len(before)


def test_resplit_pools_a_sources_splits_in_their_shares(make_source):
    sizes = {"train": 6, "valid": 2, "test": 2}
    source = make_source([f"{s}/{c}/{n}.jpg" for s in sizes for c in "ab" for n in range(sizes[s])])
    shutil.copy(source / "train/a/0.jpg", source / "test/a/0.jpg")
    assert report(source)["leaks"]
    builder = prepare(source, resplit=True)
    assert collections.Counter(splits(builder).values()) == {
        "train": 12,
        "validation": 4,
        "test": 4,
    }
    assert not report(builder)["leaks"]
    halves = prepare(source, resplit=True, splits={"train": 0.5, "test": 0.5})
    assert collections.Counter(splits(halves).values()) == {"train": 10, "test": 10}


def test_resplit_keeps_unlabelled_pictures_apart(make_source):
    source = make_source([*(f"train/{c}/{n}.jpg" for c in "ab" for n in range(5)), "test/x.jpg"])
    found = splits(prepare(source, resplit=True))
    assert found.pop("test/x.jpg") == "unlabelled" and set(found.values()) == {"train", "test"}


def read(builder, split):
    return [e["image/filename"].numpy().decode() for e in builder.as_dataset(split)]


@pytest.mark.parametrize("count", [2, 5])
def test_folds_are_stratified_and_keep_groups(make_source, count):
    source = make_source([f"{c}/{c}{n // 2}_frame{n}.jpg" for c in "ab" for n in range(26)])
    options = {"group_by": r"(.+)_frame", "splits": {"train": 20 / 26, "test": 6 / 26}}
    builder = prepare(source, folds=count, **options)
    assert splits(builder) == splits(prepare(source, **options))
    everything, seen = set(read(builder, "train")), []
    for train, validation in folds(builder):
        held_out = read(builder, validation)
        assert set(read(builder, train)) == everything - set(held_out)
        assert collections.Counter(name[0] for name in held_out) == dict.fromkeys("ab", 20 // count)
        assert len({name.split("_")[0] for name in held_out}) == len(held_out) / 2
        seen += held_out

        def is_shuffled(split):
            dataset = keras_dataset(builder, split, batch_size=64, image_size=(4, 4))
            return (next(iter(dataset))[0] != next(iter(dataset))[0]).numpy().any()

        assert is_shuffled(train) and not is_shuffled(validation)
    assert sorted(seen) == sorted(everything)


def test_folds_keep_near_copies_together(photos):
    for path in list(photos.glob("*/*")):
        Image.open(path).resize((100, 75)).save(path.with_name(f"copy-{path.name}"))
    builder = prepare(photos, folds=4, splits={"train": 1})
    for _, validation in folds(builder):
        assert len({name.replace("copy-", "") for name in read(builder, validation)}) == 5
    with pytest.raises(DatasetError, match="folds=30 is more than the 20"):
        prepare(photos, folds=30, splits={"train": 1})
    with pytest.raises(DatasetError, match="has no folds"):
        folds(photos)
