"""What earlier releases stored must open whole, without its source. Never regenerate the data."""

import json
import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests.helpers import ROOT, examples
from tfds_catsdogs import keras_dataset, prepare, publish, report, to_numpy
from tfds_catsdogs.model.migration import FORMAT

pytestmark = pytest.mark.slow

RELEASED = ROOT / "tests" / "released"
CASES = [
    pytest.param(path.parent, name, expected, id=f"{path.parent.name}-{name}")
    for path in sorted(RELEASED.glob("*/expected.json"))
    for name, expected in json.loads(path.read_text()).items()
]


def outline(example):
    """Pixels by their mean, since JPEG decoders round differently; everything else exactly."""
    result = {"split": example["split"], "shape": list(example["image"].shape)}
    if "label" in example:
        result["label"] = int(example["label"])
    if "segmentation_mask" in example:
        result["mask_areas"] = np.bincount(example["segmentation_mask"].ravel()).tolist()
    if objects := example.get("objects"):
        result["labels"] = objects["label"].tolist()
        result["boxes"] = np.rint(objects["bbox"] * (result["shape"][:2] * 2)).tolist()
        if "segmentation" in objects:
            result["mask_areas"] = [int(mask.sum()) for mask in objects["segmentation"]]
        for key in objects.keys() & {"keypoints", "is_crowd"}:
            result[key] = objects[key].tolist()
    if "target" in example:
        result["target"] = example["target"].tolist()
    return result, float(example["image"].mean())


def assert_whole(builder, expected):
    found = examples(builder)
    assert found.keys() == expected["examples"].keys()
    for name, (exact, mean) in expected["examples"].items():
        assert outline(found[name]) == (exact, pytest.approx(mean, abs=2))


def test_the_current_format_is_guarded():
    assert (RELEASED / f"format-{FORMAT}" / "expected.json").exists()


@pytest.mark.parametrize(("folder", "name", "expected"), CASES)
def test_released_data_opens_whole(command, folder, name, expected, tmp_path):
    options = expected["options"]
    copy = shutil.copytree(folder / ("data" if options else "catalog"), tmp_path / "copy")
    assert_whole(tfds.builder(f"{name}:1.0.0", data_dir=copy), expected)
    if options:
        # The same call as then must find the same build.
        assert_whole(prepare(data_dir=copy, **options), expected)
    else:
        assert command("verify", copy) == 0

    train = [file for file, (exact, _) in expected["examples"].items() if exact["split"] == "train"]
    names = to_numpy(name, image_size=(8, 8), with_filenames=True, data_dir=copy)[-1]
    assert sorted(names) == sorted(train)
    assert keras_dataset(name, data_dir=copy).class_names == expected["class_names"]
    skipped = report(name, data_dir=copy)["skipped"]
    assert [entry["path"] for entry in skipped] == expected["skipped"]
    publish(name, "again", tmp_path / "catalog", data_dir=copy)
    assert_whole(tfds.builder("again", data_dir=tmp_path / "catalog"), expected)
