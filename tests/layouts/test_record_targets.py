"""Masks, numbers and unreadable targets in hand-written records."""

import base64

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import encoded, examples, picture
from tests.layouts.test_masks import ids, png
from tests.layouts.test_records import records
from tfds_catsdogs import DatasetError, prepare


def built(tmp_path, row, **options):
    rows = [{"image": encoded(picture(n), "PNG"), **row(n)} for n in range(12)]
    records(tmp_path / "source" / "train.tfrecord", rows)
    builder = prepare(tmp_path / "source", **options)
    by_pixels = {e["image"].tobytes(): e for e in examples(builder).values()}
    return builder, [by_pixels[picture(n).tobytes()] for n in range(12)]


MASKS = {
    "png": png,
    "tensor": lambda mask: tf.io.serialize_tensor(mask[..., None].astype("f4")).numpy(),
    "bytes": np.ndarray.tobytes,
    "list": np.ravel,
}


@pytest.mark.parametrize("form", MASKS)
def test_masks(tmp_path, form):
    for n, example in enumerate(built(tmp_path, lambda n: {"mask": MASKS[form](ids(n))})[1]):
        np.testing.assert_array_equal(example["segmentation_mask"][..., 0], ids(n))


@pytest.mark.parametrize(("key", "value"), [("label", [0.25]), ("landmarks", [0.5, 1.5, 2.5, 3.5])])
def test_numbers(tmp_path, key, value):
    for n, example in enumerate(built(tmp_path, lambda n: {key: np.add(value, n)})[1]):
        assert example["target"].tolist() == np.add(value, n).tolist()


def test_base64_pixels_raw_labels_and_plain_names(tmp_path, make_source):
    make_source({"labels.txt": "owl\nbat\nfox\n"})
    builder, found = built(
        tmp_path,
        lambda n: {
            "image": base64.b64encode(encoded(picture(n), "PNG")),
            "label": np.int64(n % 3).tobytes(),
        },
    )
    assert builder.info.features["label"].names == ["owl", "bat", "fox"]
    assert [example["label"] for example in found] == [0, 1, 2] * 4


def test_an_unreadable_target_is_refused(tmp_path):
    def row(n):
        return {"digits": list(range(3, 5 + n % 3))}

    with pytest.raises(DatasetError, match="'digits'"):
        built(tmp_path, row)
    assert {example["label"] for example in built(tmp_path, row, label_key="")[1]} == {-1}
