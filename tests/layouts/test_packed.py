"""Files written from the published descriptions of the MNIST and CIFAR formats."""

import gzip
import struct

import numpy as np
import pytest

from tests.helpers import examples, picture
from tfds_catsdogs import DatasetError, prepare

PIXELS = np.stack([picture(n, (32, 32)) for n in range(6)])
IDS = [2, 0, 1, 1, 0, 2]


def idx(array):
    array = np.asarray(array, np.uint8)
    return struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def test_idx(make_source):
    grey = PIXELS[:, :20, :, 0]
    files = {
        "train-images-idx3-ubyte.gz": gzip.compress(idx(grey)),
        "train-labels-idx1-ubyte.gz": gzip.compress(idx(IDS)),
        "t10k-images.idx3-ubyte": idx(grey[:2, ::-1]),
        "t10k-labels.idx1-ubyte": idx([1, 2]),
    }
    found = examples(prepare(make_source(files)))
    for n in range(6):
        example = found[f"train-images-idx3-ubyte.gz#{n + 1}"]
        assert (example["split"], example["label"]) == ("train", IDS[n])
        np.testing.assert_array_equal(example["image"][..., 0], grey[n])
    assert [e["label"] for _, e in sorted(found.items()) if e["split"] == "test"] == [1, 2]
    with pytest.raises(DatasetError, match="one label for each"):
        prepare(make_source({**files, "t10k-labels.idx1-ubyte": idx([1])}))


@pytest.mark.parametrize(
    ("name", "names", "coarse"),
    [("data_batch_1.bin", "batches.meta.txt", b""), ("train.bin", "fine_label_names.txt", b"\7")],
)
def test_cifar(make_source, name, names, coarse):
    rows = (coarse + bytes([IDS[n]]) + PIXELS[n].transpose(2, 0, 1).tobytes() for n in range(6))
    builder = prepare(make_source({name: b"".join(rows), names: "ship\nfrog\ndeer\n\n"}))
    assert builder.info.features["label"].names == ["ship", "frog", "deer"]
    found = examples(builder)
    for n in range(6):
        assert found[f"{name}#{n + 1}"]["label"] == IDS[n]
        np.testing.assert_array_equal(found[f"{name}#{n + 1}"]["image"], PIXELS[n])


def test_pickles_are_refused_by_name(make_source):
    with pytest.raises(DatasetError, match="data_batch_1 seem to be Python pickles"):
        prepare(make_source({"data_batch_1": b"\x80\x02}."}))
