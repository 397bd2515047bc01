"""Reads predictions that another program saved: COCO results, a CSV, or rows as JSON."""

import collections
import json
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.files import failure_text
from tfds_catsdogs.base.messages import notice, some
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.scoring import prediction_tables
from tfds_catsdogs.scoring.predicted_rows import FRAME, Predicted, Row
from tfds_catsdogs.source import text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.store.dataset import StoredDataset

_COCO_REMEDY = (
    "Give annotations= the COCO file that the results were made for, such as an "
    "export's test/_annotations.coco.json. For a YOLO export, also export the dataset as COCO."
)


def read(
    path: Path, stored: StoredDataset, index: PictureIndex, annotations: Path | None
) -> Predicted:
    content, suffix = _text_of(path), names.suffix(str(path))
    try:
        if suffix not in (".json", ".jsonl"):
            return prediction_tables.of_text(content, pathlib.Path(path), stored, index)
        if suffix == ".jsonl":
            entries = [json.loads(line) for _, line in text.lines(content)]
        else:
            entries = json.loads(content)
        if not isinstance(entries, list) or not all(isinstance(one, dict) for one in entries):
            raise Fault("it is no list of COCO results or of rows")
        return standardised(Predicted(entries), stored, index, annotations)
    except (Fault, KeyError, TypeError, ValueError, RecursionError) as error:
        if type(error) is DatasetError:
            raise
        raise _unreadable(path, error) from None


def standardised(
    predicted: Predicted, stored: StoredDataset, index: PictureIndex, annotations: Path | None
) -> Predicted:
    """A list of dicts may be COCO results, rows or the lines of a table."""
    if predicted.rows and "category_id" not in predicted.rows[0]:
        return prediction_tables.standardised(predicted, stored, index)
    try:
        return _coco(predicted.rows, stored, annotations)
    except (KeyError, TypeError) as error:
        raise _unreadable("The COCO results", error) from None


def _unreadable(path: Path, error: Exception) -> DatasetError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else failure_text(error)
    return DatasetError(
        f"{path} cannot be read: {cause}. Give COCO results, or a CSV in UTF-8 with the columns "
        "file and predicted."
    )


def _text_of(path: Path) -> str:
    try:
        return text.unicode_text(pathlib.Path(path).expanduser().read_bytes())
    except (OSError, UnicodeError) as error:
        raise _unreadable(path, error) from None


def _coco(entries: Sequence[Row], stored: StoredDataset, annotations: Path | None) -> Predicted:
    images, classes = _coco_ids(annotations) if annotations else ({}, _numbering(entries, stored))
    found, image_count = collections.defaultdict(list), len(images) if annotations else None
    for entry in entries:
        if entry["category_id"] not in classes:
            raise DatasetError(
                f"The results have the category_id {entry['category_id']}, and {annotations} has "
                f"{some(classes, 10)}. Give the file that they were made for, or renumber them."
            )
        one = {"label": classes[entry["category_id"]], "score": entry["score"]}
        if entry.get("bbox"):
            left, top, width, height = entry["bbox"]
            one["xyxy"] = left, top, left + width, top + height
        if outline := entry.get("segmentation"):
            one["mask" if isinstance(outline, dict) else "polygons"] = outline
        if entry.get("keypoints"):
            one["keypoints"] = entry["keypoints"]
        if entry.get("poly"):
            one["corners"] = entry["poly"]
        found[entry.get("file_name") or entry["image_id"]].append(one)
    by_name = {key: one for one in images.values() for key in (one[0], names.stem(one[0]))}
    if not found.keys() <= images.keys():  # Ultralytics makes the id 37 of `00037.jpg`.
        images = {int(key): one for key, one in by_name.items() if key.isdecimal()}
    if stored.shape[0] and not annotations:
        notice(f"The results are read in the stored size {stored.shape[:2]}, as an export has it.")
    rows = []
    for key, objects in sorted(found.items(), key=lambda pair: (isinstance(pair[0], str), pair[0])):
        known = images.get(key) or by_name.get(str(key))
        if not known and not isinstance(key, str):
            raise DatasetError(
                f"The results have image ids that {annotations} lacks. Give the file that they "
                "were made for."
            )
        # Without annotations they come from an export, whose images have the stored size.
        file, frame = known or (key, None if annotations else stored.common_size)
        rows.append({"file": file, "objects": objects, FRAME: frame})
    return Predicted(rows, lists_only_finds=True, image_count=image_count)


def _coco_ids(path: Path) -> tuple[dict[object, tuple[str, Any]], dict[object, str]]:
    """The name and size of each image, and the name of each class."""
    try:
        document = json.loads(_text_of(path))
        images = {
            one["id"]: (one["file_name"], one.get("width") and (one["height"], one["width"]))
            for one in document["images"]
        }
        return images, {one["id"]: one["name"] for one in document["categories"]}
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        raise DatasetError(f"{path} lists no images and categories. {_COCO_REMEDY}") from None


def _numbering(entries: Sequence[Row], stored: StoredDataset) -> Mapping[object, str]:
    """Trainers that read a YOLO export count its classes from 0 or from 1."""
    used, classes = {entry["category_id"] for entry in entries}, stored.class_names
    starts = [start for start in (0, 1) if used <= set(range(start, start + len(classes)))]
    is_named = all(isinstance(e.get("file_name") or e["image_id"], str) for e in entries)
    if entries and (len(starts) != 1 or not is_named):
        raise DatasetError(f"The results name images or classes only by their ids. {_COCO_REMEDY}")
    if entries:
        notice(
            f"category_id {starts[0]} is read as {classes[0]}, and so on in the dataset's order."
        )
    return dict(enumerate(classes, starts[0]))
