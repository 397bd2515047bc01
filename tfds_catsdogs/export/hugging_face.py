"""`metadata.parquet`, from which Hugging Face's `imagefolder` takes the labels of a split.

Unlike CSV or JSON it states its types. So it names the classes, and a split without any tag or
box has the same features as the others, which `imagefolder` insists on.
"""

import json
import pathlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.store.dataset import StoredDataset, StoredExample

NAME = "metadata.parquet"
SPLIT_WORD = re.compile(
    r"(?<![^-._ 0-9])(train|training|val|valid|validation|dev|test|testing|eval|evaluation)"
    r"(?![^-._ 0-9])"
)
"""A folder with one of these in its name joins that split, at any depth."""


class Metadata:
    """The rows of one split."""

    def __init__(self, stored: StoredDataset) -> None:
        self._stored = stored
        self._rows: list[dict[str, object]] = []

    def add(self, picture: pathlib.PurePosixPath, example: StoredExample) -> None:
        """`picture` begins with the split's folder."""
        targets = example.targets
        row: dict[str, object] = {
            "file_name": "/".join(picture.parts[1:]),
            "label": targets.labels[0] if targets.labels else -1,
            "labels": targets.labels,
            "target": list(targets.numbers),
        }
        if targets.relative_yxyx is not None:
            boxes = targets.relative_yxyx[:, [1, 0, 3, 2]] * (example.size()[::-1] * 2)
            boxes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).round(3)
            row["objects"] = {"bbox": boxes.tolist(), "categories": targets.labels}
        self._rows.append(row)

    def write(self, folder: pathlib.Path, key: str) -> None:
        """`key` is the column to write: "label", "labels", "target" or "objects"."""
        import pyarrow as pa
        import pyarrow.parquet

        ids, numbers = pa.list_(pa.int64()), pa.list_(pa.float32())
        kinds = {
            "label": pa.int64(),
            "labels": ids,
            "target": numbers,
            "objects": pa.struct({"bbox": pa.list_(numbers), "categories": ids}),
        }
        features = {key: _features(self._stored.class_names)[key]}
        about = {"huggingface": json.dumps({"info": {"features": features}})}
        schema = pa.schema({"file_name": pa.string(), key: kinds[key]}, about)
        folder.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pa.Table.from_pylist(self._rows, schema), folder / NAME)


def _features(class_names: Sequence[str]) -> dict[str, Any]:
    """As the `datasets` library saves them. Its versions 3 and later all read `Sequence`."""

    def listed(feature: object) -> object:
        return {"_type": "Sequence", "feature": feature}

    label = {"_type": "ClassLabel", "names": list(class_names)}
    numbers = listed({"_type": "Value", "dtype": "float32"})
    objects = {"bbox": listed(numbers), "categories": listed(label)}
    return {"label": label, "labels": listed(label), "target": numbers, "objects": objects}
