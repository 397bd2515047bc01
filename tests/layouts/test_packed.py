"""Files written from the published descriptions of the MNIST and CIFAR formats."""

import gzip
import struct

import numpy as np
import pytest

from tests.helpers import examples, notes, picture
from tfds_catsdogs import DatasetError, prepare
from tfds_catsdogs.base.files import File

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


IMAGES = "train-images-idx3-ubyte"
GREY = idx(PIXELS[..., 0])
BATCH = b"".join(bytes([IDS[n]]) + PIXELS[n].transpose(2, 0, 1).tobytes() for n in range(6))


def ints(array):
    return struct.pack(
        f">{1 + array.ndim}I{array.size}i", 0xC00 + array.ndim, *array.shape, *array.flat
    )


def labels_in(builder):
    return [example["label"] for _, example in sorted(examples(builder).items())]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train-labels-idx2-int.gz", gzip.compress(ints(np.add.outer(IDS, np.arange(8) * 999)))),
        ("train-labels-idx1-int", ints(np.array(IDS))),
        ("train_labels.idx", idx(IDS)),
    ],
    ids=["qmnist", "32 bits", "another name"],
)
def test_other_label_files(make_source, name, content):
    assert labels_in(prepare(make_source({IMAGES: GREY, name: content}))) == IDS


def test_each_folder_has_its_own_labels(make_source):
    files = {f"{split}/images-idx3-ubyte": GREY for split in ("train", "test")}
    files |= {"test/labels-idx1-ubyte": idx(IDS), "train/labels-idx1-ubyte": idx(IDS[::-1])}
    assert labels_in(prepare(make_source(files))) == IDS + IDS[::-1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train-labels.csv", "2\n0\n1\n1\n0\n2\n"),
        ("labels.txt", "2\n0\n1\n1\n0\n2\n"),
        ("y_train.npy", b"\x93NUMPY"),
        ("train-targets-idx1-ubyte", idx(IDS)),
        ("train-labels-idx1-float", struct.pack(">2I6f", 0xD01, 6, *IDS)),
        ("train-labels-idx2-ubyte", idx(np.eye(8)[IDS])),
        ("train-labels-idx1-int", ints(np.array(IDS) << 24)),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_labels_that_are_not_read_are_named(make_source, name, content):
    with pytest.raises(DatasetError, match=name):
        prepare(make_source({IMAGES: GREY, name: content}))


def test_a_test_set_may_lack_labels(make_source):
    files = {IMAGES: GREY, "train-labels-idx1-ubyte": idx(IDS), "t10k-images-idx3-ubyte": GREY}
    builder = prepare(make_source(files))
    assert labels_in(builder) == [-1] * 6 + IDS
    assert "t10k-images-idx3-ubyte has no file of labels" in notes(builder)


@pytest.mark.parametrize("limit", ["max_pixels", "max_picture_bytes"])
@pytest.mark.parametrize("name", [IMAGES, "data_batch_1.bin"])
def test_limits(make_source, name, limit):
    with pytest.raises(DatasetError, match=f"{name}.*{limit}"):
        prepare(make_source({name: GREY if name == IMAGES else BATCH}), limits={limit: 1000})


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((4_000_000_000, 0, 0), "without any pixels"),
        ((200_000_000, 1, 1), "max_archive_files"),
        ((1_000_000, 28, 28), "max_expansion"),
        ((6, 28, 28), "does not hold the 4,720 bytes"),
    ],
)
def test_a_header_is_refused_before_unpacking(make_source, shape, cause):
    with pytest.raises(DatasetError, match=cause):
        prepare(make_source({f"{IMAGES}.gz": gzip.compress(struct.pack(">4I", 0x803, *shape))}))


def test_a_batch_is_not_read_whole(make_source, monkeypatch):
    sizes, load = [], File.load
    monkeypatch.setattr(File, "load", lambda file: sizes.append(file.size) or load(file))
    builder = prepare(make_source({"data_batch_1.bin": BATCH * 70}))
    assert max(sizes) < len(BATCH) * 70
    assert examples(builder)["data_batch_1.bin#415"]["label"] == IDS[0]
