"""Related images on both sides of a split are put together, or warned of."""

import shutil
import warnings

import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests.helpers import DUMMY, encoded, labels, listed, manifest, textured, write, write_classes
from tfds_catsdogs import DatasetError, LeakWarning, diff, prepare, publish

pytestmark = pytest.mark.filterwarnings("error::tfds_catsdogs.LeakWarning")


def splits(builder):
    return {name: split for name, (split, _) in labels(builder).items()}


def photos(folder, count=10, start=0):
    files = {
        f"{c}/{n}.jpg": encoded(textured(start + n + 100 * len(c)))
        for c in ("cat", "dogs")
        for n in range(count)
    }
    return write(folder, files)


def recompressed(path):
    return encoded(Image.open(path), quality=60)


def test_validation_that_is_a_copy_of_train(tmp_path):
    write_classes(tmp_path / "s/train", {"cat": 5, "dog": 5})
    shutil.copytree(tmp_path / "s/train", tmp_path / "s/val")
    write(tmp_path / "s", ["train/cat/only.jpg"])
    message = "10 held-out .* identical .* val/cat/0.jpg .* train/cat/0.jpg .*resplit.*drop_leaks"
    for _ in ("built", "opened"):
        with pytest.warns(LeakWarning, match=message):
            prepare(tmp_path / "s")
    for remedy in ({"resplit": True}, {"duplicates": "drop_leaks"}):
        assert set(prepare(tmp_path / "s", **remedy).info.splits) == {"train", "validation"}


def test_losing_all_of_train_is_a_warning(tmp_path, command, capsys):
    shutil.copytree(write_classes(tmp_path / "s/train", {"a": 2, "b": 2}), tmp_path / "s/val")
    assert command("build", tmp_path / "s", "--duplicates", "drop_leaks") == 0
    assert capsys.readouterr().err.startswith("warning: No image is left in train")


def test_two_sources_that_split_the_same_files_differently(tmp_path):
    for name, held_out in (("v1", {0, 1}), ("v2", {4, 5})):
        sides = {n: "test" if n in held_out else "train" for n in range(6)}
        files = {f"{side}/{'ab'[n % 2]}/{n}.jpg": encoded(textured(n)) for n, side in sides.items()}
        write(tmp_path / name, files)
    with pytest.warns(LeakWarning, match="4 held-out images have an identical"):
        prepare([tmp_path / "v1", tmp_path / "v2"])


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["train/a/x_jpg.rf.1.jpg", "test/a/x_jpg.rf.2.jpg"], {}, "augmented copy"),
        (["train/a/v1_f1.jpg", "test/a/v1_f2.jpg"], {"group_by": "(.+)_f"}, "group_by"),
    ],
)
def test_twins_and_groups_in_a_sources_own_splits(make_source, names, options, message):
    source = make_source([*names, "train/b/0.jpg", "test/b/1.jpg"])
    with pytest.warns(LeakWarning, match=f"1 held-out image has .*{message}.*resplit=True"):
        prepare(source, **options)
    found = splits(prepare(source, resplit=True, **options))
    assert found[names[0]] == found[names[1]]


def test_one_upload_name_in_two_classes_is_no_twin(make_source):
    assert prepare(make_source(["train/a/1_jpg.rf.1.jpg", "test/b/1_jpg.rf.2.jpg"])).info.splits


@pytest.mark.parametrize("options", [{"folds": 2}, {"duplicates": "group"}])
def test_near_duplicates_that_the_build_knows_of(tmp_path, options):
    source = photos(tmp_path / "s")
    write(source, {f"cat/{n}b.jpg": recompressed(source / f"cat/{n}.jpg") for n in range(10)})
    found = splits(prepare(source, **options))
    assert all(found[f"cat/{n}.jpg"] == found[f"cat/{n}b.jpg"] for n in range(10))
    own = photos(tmp_path / "own/train")
    write(own.parent, {"test/cat/x.jpg": recompressed(own / "cat/0.jpg")})
    with pytest.warns(LeakWarning, match="near duplicate.*test/cat/x.jpg"):
        prepare(own.parent, **options)


def test_a_move_that_leaves_a_copy_behind(pets):
    name = next(name for name, split in splits(prepare(pets)).items() if split == "train")
    write(pets, {"cat/copy.jpg": (pets / name).read_bytes()})
    other = {"train": "test", "test": "train"}[splits(prepare(pets))[name]]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*in train before")
        with pytest.warns(LeakWarning, match="move all of them together"):
            prepare(pets, fixes={"move": {name: other}})
        prepare(pets, fixes={"move": {name: other, "cat/copy.jpg": other}})


@pytest.fixture
def published(tmp_path):
    builder = prepare(photos(tmp_path / "pets"))
    return publish(builder, "pets", tmp_path / "catalog"), splits(builder)


def test_a_new_sources_training_copy_of_a_published_test_image(published, tmp_path):
    entry, before = published
    held_out = next(name for name, split in before.items() if split == "test")
    photos(tmp_path / "new/train", 3, start=20), photos(tmp_path / "new/test", 1, start=40)
    folder = held_out.partition("/")[0]
    copies = {
        f"train/{folder}/near.jpg": recompressed(tmp_path / "pets" / held_out),
        f"train/{folder}/same.jpg": (tmp_path / "pets" / held_out).read_bytes(),
    }
    sources = [tmp_path / "pets", write(tmp_path / "new", copies)]
    found = splits(prepare(sources, based_on=entry))
    assert {found[f"new/{name}"] for name in copies} == {"test"}

    builder = prepare(sources, based_on=entry, new_images="train")
    found = splits(builder)
    assert list(listed(builder, "skipped")) == [f"new/{name}" for name in copies]
    assert {split for name, split in found.items() if name.startswith("new/")} == {"train"}
    assert {name: found[f"pets/{name}"] for name in before} == before
    changes = diff(entry, builder)
    assert (len(changes["added"]), changes["renamed"], changes["moved"]) == (8, [], [])


@pytest.mark.parametrize("new_images", ["split", "train"])
def test_reencoded_and_renumbered_images_keep_their_splits(published, tmp_path, new_images):
    entry, before = published
    later = {name: f"{name[:-5]}{(int(name[-5]) + 1) % 10}.jpg" for name in before}
    files = {new: recompressed(tmp_path / "pets" / old) for old, new in later.items()}
    builder = prepare(write(tmp_path / "again", files), based_on=entry, new_images=new_images)
    assert splits(builder) == {later[name]: split for name, split in before.items()}
    changes = diff(entry, builder)
    assert {one["old"]: one["new"] for one in changes["renamed"]} == later
    assert changes["moved"] == changes["trained_on"] == changes["added"] == []


def test_an_edited_image_is_known_by_its_name_after_a_source_joins(published, tmp_path):
    entry, before = published
    held_out = next(name for name, split in before.items() if split == "test")
    sources = [write(tmp_path / "pets", [held_out]), photos(tmp_path / "new", 2, start=20)]
    builder = prepare(sources, based_on=entry)
    assert splits(builder)[f"pets/{held_out}"] == "test"
    assert diff(entry, builder)["changed"] == [f"pets/{held_out}"]
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        unreviewed = prepare(sources, based_on=entry, new_images="train")
    assert splits(unreviewed)[f"pets/{held_out}"] == "train"


@pytest.mark.parametrize("duplicates", ["drop", "drop_leaks"])
def test_a_dropped_copy_neither_joins_nor_replaces_a_published_test_image(
    published, tmp_path, duplicates
):
    entry, before = published
    held_out = next(name for name, split in before.items() if split == "test")
    larger = encoded(Image.open(tmp_path / "pets" / held_out).resize((256, 192)))
    source = write(tmp_path / "pets", {held_out.replace("/", "/large"): larger})
    assert splits(prepare(source, based_on=entry, duplicates=duplicates)) == before


def test_a_crop_that_leaves_its_picture():
    fixes = {"move": {"train/both_jpg.rf.01.jpg#object0": "test"}}
    with pytest.warns(LeakWarning, match="another crop of the same image.*or exclude those"):
        prepare(DUMMY / "roboflow/coco", label_from="object_crops", fixes=fixes)


def test_a_build_that_only_checks_warns_too(pets):
    builder = tfds.builder("catsdogs_local", source=pets, fixes={"exclude": ["x.jpg"]})
    config = tfds.download.DownloadConfig(max_examples_per_split=0)
    with pytest.warns(UserWarning, match="matches nothing"):
        builder.download_and_prepare(download_config=config)


def test_new_images_needs_a_baseline(pets):
    with pytest.raises(DatasetError, match="needs based_on"):
        prepare(pets, new_images="train")


@pytest.mark.parametrize("as_glob", [False, True])
def test_going_from_one_source_to_several_warns_with_a_remedy_that_works(tmp_path, as_glob):
    first = prepare(photos(tmp_path / "week2", 20))
    write(photos(tmp_path / "week1", 20, start=30), ["ant/0.jpg", "ant/1.jpg"])
    sources = str(tmp_path / "week*") if as_glob else [tmp_path / "week1", tmp_path / "week2"]
    with pytest.warns(UserWarning, match="ids shifted.*based_on='(catsdogs_local/.*)'") as said:
        prepare(sources)
    name = str(said[0].message).split("'")[-2]
    kept = prepare(sources, based_on=name)
    assert manifest(kept)["class_names"] == ["cat", "dogs", "ant"]
    assert not diff(first, kept)["moved"]
