import shutil

import numpy as np
import pytest
from PIL import Image

from tests.helpers import (
    DUMMY,
    SHARED,
    edit,
    encoded,
    examples,
    labels,
    listed,
    manifest,
    needs_shared,
    notes,
    write,
)
from tfds_catsdogs import DatasetError, prepare, publish, report

EXPORTS = DUMMY / "roboflow"


def named_boxes(builder, prefix=""):
    names = manifest(builder)["class_names"]
    return {
        prefix + name: (
            e["split"],
            [names[n] for n in e["objects"]["label"]],
            e["objects"]["bbox"].tolist(),
        )
        for name, e in examples(builder).items()
    }


def test_folders_archives_and_exports_become_one(make_source, tmp_path):
    first = make_source([f"{c}/{n}.jpg" for c in ("cat", "dog") for n in range(5)], "week1")
    second = make_source(["train/Dog/0.jpg", "train/bird/0.jpg", "test/Dog/9.jpg"], "second")
    write(second, {"test/bird/bad.jpg": b""})
    archive = shutil.make_archive(tmp_path / "week2", "gztar", second)
    builder = prepare([archive, first])
    found = labels(builder)
    assert manifest(builder)["class_names"] == ["cat", "dog", "bird"]
    assert found["week2/test/Dog/9.jpg"] == ("test", "dog")
    assert found["week2/train/bird/0.jpg"] == ("train", "bird")
    alone = {f"week1/{name}": place for name, place in labels(prepare(first)).items()}
    assert alone.items() <= found.items()
    assert list(listed(builder, "skipped")) == ["week2/test/bird/bad.jpg"]
    write(first, ["cat/new.jpg"])
    assert "week1/cat/new.jpg" in labels(prepare([first, archive]))


def test_sources_of_one_name_stay_distinct_and_copies_are_reported(make_source):
    files = [f"{c}/{n}.jpg" for c in ("cat", "dog") for n in range(5)]
    sources = [make_source(files, "a/data"), make_source(files[:7], "b/data")]
    found = report(sources)
    assert ["a/data/cat/0.jpg", "b/data/cat/0.jpg"] in found["duplicates"]
    assert len(found["duplicates"]) == 7 and not found["leaks"]


def test_a_copy_of_another_sources_training_picture_is_never_put_in_test(make_source):
    files = [f"{c}/{n}.jpg" for c in ("cat", "dog") for n in range(5)]
    loose = make_source(files, "loose")
    copies = {f"train/{name}": (loose / name).read_bytes() for name in files}
    split = make_source({**copies, "test/cat/x.jpg": None, "test/dog/x.jpg": None}, "split")
    assert not report([loose, split])["leaks"]


def test_sources_called_train_and_test_are_those_splits(make_source):
    sources = [make_source([f"cat/{s}.jpg", f"dog/{s}.jpg"], s) for s in ("train", "test")]
    assert all(name.startswith(split) for name, (split, _) in labels(prepare(sources)).items())


def test_box_formats_mix_by_class_name(export, tmp_path):
    yolo = export("yolo", tmp_path)
    edit(yolo / "data.yaml", "cat", "zebra")
    sources = [EXPORTS / "coco", EXPORTS / "voc", EXPORTS / "tfrecord", yolo]
    expected = {}
    for source in sources:
        expected |= named_boxes(prepare(source), f"{source.name}/")
    builder = prepare(sources)
    assert named_boxes(builder) == expected
    assert "coco does not label zebra" in notes(builder)


def test_masks_with_other_values_mix_by_class_name(make_source):
    def source(name, classes):
        values = np.repeat(np.arange(3, dtype=np.uint8), [8, 10, 14])[None].repeat(24, 0)
        masks = {f"masks/{name}{n}.png": encoded(Image.fromarray(values), "PNG") for n in range(3)}
        pictures = dict.fromkeys(f"images/{name}{n}.jpg" for n in range(3))
        return make_source({**pictures, **masks, "classes.txt": "\n".join(classes)}, name)

    sources = [source("a", ["background", "cat", "dog"]), source("b", ["background", "dog", "fox"])]
    builder = prepare(sources)
    found = examples(builder)
    assert manifest(builder)["class_names"] == ["background", "cat", "dog", "fox"]
    assert found["a/images/a0.jpg"]["segmentation_mask"][0, [0, 9, 30], 0].tolist() == [0, 1, 2]
    assert found["b/images/b0.jpg"]["segmentation_mask"][0, [0, 9, 30], 0].tolist() == [0, 2, 3]


def test_tasks_that_cannot_be_mixed(pets):
    with pytest.raises(DatasetError, match=r"has classification.*has detection.*'multi_label'"):
        prepare([pets, EXPORTS / "coco"])
    with pytest.raises(DatasetError, match=r"cannot be mixed.*Build them apart"):
        prepare([pets, EXPORTS / "mask"])
    with pytest.raises(DatasetError, match="is part of"):
        prepare([pets, pets / "cat"])
    crops = labels(prepare([pets, EXPORTS / "coco"], label_from="object_crops"))
    assert crops["pets/dog/1.jpg"][1] == "dog" and any("#object" in name for name in crops)
    assert manifest(prepare([pets, EXPORTS / "multiclass"]))["task"] == "multi_label"
    assert "Only the boxes" in notes(prepare([EXPORTS / "yolo-pose", EXPORTS / "coco-polygons"]))


@needs_shared
def test_real_exports_keep_their_boxes_and_credit(tmp_path):
    built = {path: prepare(path) for path in sorted((SHARED / "roboflow").glob("[cvy]*"))}
    built = {p: b for p, b in built.items() if manifest(b)["task"] == "detection"}
    assert len(built) > 2
    builder = prepare(list(built))
    expected = {}
    for path, alone in built.items():
        expected |= named_boxes(alone, f"{path.name}/")
    assert named_boxes(builder) == expected
    page = (publish(builder, "mixed", tmp_path / "catalog") / "dataset_info.json").read_text()
    for alone in built.values():
        credit = manifest(alone)["credit"]
        assert credit["url"] in page and credit["license"] in page


def test_classes_without_names_are_not_matched_in_silence(make_source):
    one, two = (make_source([f"0/{name}.jpg", f"1/{name}.jpg"], name) for name in ("one", "two"))
    named = make_source(["cat/0.jpg", "dog/0.jpg"], "named")
    assert "were matched by number" in notes(prepare([one, two]))
    mixed = notes(prepare([one, named]))
    assert "match no named class" in mixed and "by number" not in mixed


def test_a_glob_that_matches_one_folder_is_that_folder(pets, tmp_path):
    assert labels(prepare(str(tmp_path / "pet*"))) == labels(prepare(pets))
