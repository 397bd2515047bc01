"""The list of a dataset's examples, which outlasts a rebuild so that the two can be compared."""

import hashlib
import json
import os

import numpy as np
from etils import epath

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.model.changes import (
    ID_LENGTH,
    Answer,
    Contents,
    Row,
    outline_digest,
)
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample
from tfds_catsdogs.store.directory import EXAMPLES_FILE, PICTURES_FILE, Directory, read_json
from tfds_catsdogs.store.memo import Memo

_REPLACED = "contents of a replaced build"
_PREDECESSOR = "the build that one replaced"


def to_json(contents: Contents) -> str:
    fields = contents._asdict()
    fields["examples"] = fields.pop("rows")
    return json.dumps(fields)


def _from_json(stored: dict | None) -> Contents | None:
    if not stored:
        return None
    try:
        rows = [Row(*row) for row in stored["examples"]]
        return Contents(rows, **{key: stored[key] for key in Contents._fields[1:] if key in stored})
    except (KeyError, TypeError):
        return None


def listed(folder: epath.Path) -> Contents | None:
    """As the build wrote it, by the digests of the source's images. Formats 1 and 2 have none."""
    return _from_json(read_json(folder / EXAMPLES_FILE))


def source_ids(stored: StoredDataset) -> dict[str, list[str]]:
    """For each split, in stored order; empty for format 1, and for catalog entries of format 2."""
    return read_json(stored.folder / PICTURES_FILE) or {}


def from_shards(stored: StoredDataset) -> Contents:
    """By the digests of what is stored. It compares only with its own kind."""
    rows = [_row(stored, s, example) for s in stored.splits for example in stored.examples(s)]
    own = listed(stored.folder)
    return Contents(rows, stored.class_names, own.sources if own else ())


def _row(stored: StoredDataset, split: str, example: StoredExample) -> Row:
    targets = example.targets
    labels = [stored.class_names[label] for label in targets.labels]
    parts: list[object] = []
    if targets.class_mask is not None:
        flat = targets.class_mask.ravel()
        parts = [hashlib.sha256(np.packbits(flat[1:] != flat[:-1]).data).digest()]
    elif targets.relative_yxyx is not None:
        places = (targets.relative_yxyx, targets.keypoints, targets.corners)
        rounded = [np.round(part, 4).tolist() for part in places if part is not None]
        areas = [int(mask.sum()) for mask in targets.object_masks()]
        parts = list(zip(labels, *rounded, *[areas] * bool(areas), strict=True))
    picture = hashlib.sha256(example.data).hexdigest()[:ID_LENGTH]
    answer: Answer = list(targets.numbers) if targets.numbers else sorted(labels)
    return Row(example.name, split, picture, answer, outline_digest(parts))


def remember_replaced(memo: Memo, old_id: str, contents: Contents, new_id: str) -> None:
    memo.keep(_REPLACED, {old_id: to_json(contents).encode()})
    memo.keep(_PREDECESSOR, {new_id: old_id.encode()})


def of_replaced(directory: Directory, build_id: str | None = None) -> Contents:
    """Of a build that is gone; by default, of the one before the present one."""
    memo, present = Memo(directory.root), directory.build_id() or ""
    build_id = build_id or memo.recall(_PREDECESSOR, [present]).get(present, b"").decode()
    text = memo.recall(_REPLACED, [build_id]).get(build_id)
    if contents := text and _from_json(json.loads(text)):
        return contents
    raise DatasetError(
        f"No earlier build of {directory.name} is remembered in {os.fspath(directory.root)}. "
        "Compare two datasets that exist; publish a version to keep it for good."
    )
