"""`predict`."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Unpack

import numpy as np

from tfds_catsdogs.adapter.described import Lender
from tfds_catsdogs.base.choices import share
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import counted, notice, warn
from tfds_catsdogs.loading.objects import Objects
from tfds_catsdogs.loading.unlabelled_source import UnlabelledSource
from tfds_catsdogs.model.options import PredictOptions
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.preparing import is_built
from tfds_catsdogs.scoring import run_lengths, running
from tfds_catsdogs.scoring.guesses import USUAL_MIN_SCORE, Guess
from tfds_catsdogs.scoring.inputs import Inputs, held_out_split, inputs_of
from tfds_catsdogs.scoring.mask_store import MaskStore
from tfds_catsdogs.store import rows as stored_rows
from tfds_catsdogs.store.dataset import Split, StoredDataset

Row = dict[str, Any]
_PIXEL_DECIMALS = 3


@spelled_out
def predict(
    model: object,
    data: object,
    split: Split | None = None,
    *,
    min_score: float | None = None,
    **options: Unpack[PredictOptions],
) -> list[dict]:
    """Runs a model on images, and returns its predictions with file and class names.

    Pass the training dataset, or its `save_preprocessing` file, as `like`. The images are then
    prepared exactly as they were in training.

    Args:
      model: A Keras model, a PyTorch module, or any function that takes a batch of images.
      data: The images: a folder, an archive, files, arrays or a builder. It can also be a dataset
        from `keras_dataset`, `numpy_batches` or `data_source`, which needs no `like`.
      split: The split to read from a builder. Default: `"test"`. If you give a split with a source,
        the source is built first, and only that split is read.
      min_score: The lowest confidence to keep. Below it, objects and the labels of a multi-label
        task are left out, a class label becomes `None`, and a mask pixel becomes void (255).
        Default: 0.5 for multi-label tasks; other tasks keep everything.
      **options

    Returns:
      One dict for each image, in the row format that `prepare` accepts. It has `file` and,
      depending on the task, `label`, `labels`, `target`, `mask` or `objects`, with their confidence
      scores. Coordinates are pixels of the original image after any EXIF rotation: resizing,
      padding and patches are undone.

    Example:
      >>> train = numpy_batches("pets/", image_size=(32, 32))
      >>> rows = predict(lambda images: [[0.1, 0.9]] * len(images), "pets/cat", like=train)
      >>> rows[0]
      {'file': 'pets/cat/0.jpg', 'label': 'dog', 'score': 0.9, 'model_labelled': True}
    """
    least = None if min_score is None else share("min_score", min_score)
    given: dict[str, Any] = dict(options)
    is_dataset = isinstance(getattr(data, "dataset", data), Lender) or hasattr(data, "element_spec")
    if split is None and not (is_dataset or is_built(data, given.get("data_dir"))):
        given.setdefault("labels", None)
    inputs = inputs_of(data, split, given, _announced_split)
    if least is not None and inputs.kind == "target":
        raise DatasetError("A regression has no scores. Leave min_score out.")
    starts, sizes = _images(inputs)
    guesses = running.of_model(model, inputs, sizes, least or 0)
    with contextlib.closing(MaskStore()) as store:
        writer = _RowWriter(inputs, least, store)
        rows = [
            {**start, **writer.answer(guess, size), "model_labelled": True}
            for guess, start, size in zip(guesses, starts, sizes, strict=True)
        ]
    if isinstance(inputs.stored, UnlabelledSource) and (lost := inputs.stored.outcomes["skipped"]):
        warn(f"No row stands for {counted(len(lost), 'skipped file')}, such as {lost[0]['path']}.")
    return rows


def _announced_split(stored: StoredDataset) -> str:
    split = held_out_split(stored)
    if stored.splits[1:]:
        notice(f"predict: reading {split}. For every image, give the split 'all'.")
    return split


def _images(inputs: Inputs) -> tuple[list[Row], Sequence[Size]]:
    """What each row begins with, and the original size of its image."""
    stored = inputs.stored
    if isinstance(stored, UnlabelledSource):
        held = stored.held
        starts = [{"image": held[n]} if n in held else {"file": n} for n in stored.names]
        return starts, stored.original_sizes
    listed = stored_rows.listed_in(stored, inputs.split)
    starts = [{"file": row.name} for row in listed.rows]
    if inputs.kind not in ("mask", "objects"):
        return starts, [(0, 0)] * len(starts)
    return starts, stored_rows.original_sizes(stored, inputs.split, listed)


class _RowWriter:
    def __init__(self, inputs: Inputs, min_score: float | None, store: MaskStore) -> None:
        self._kind, self._names = inputs.kind, inputs.class_names
        self._target_names = list(inputs.learnt.target_names)
        self._min_score, self._store = min_score, store

    def answer(self, guess: Guess, size: Size) -> Row:
        names, least = self._names, self._min_score
        score = {} if guess.score is None else {"score": guess.score}
        if self._kind == "label":
            is_unsure = least is not None and guess.score is not None and guess.score < least
            return {"label": None if is_unsure else names[guess.label], **score}
        if self._kind == "labels":
            assert guess.shares is not None
            tags = guess.tags(USUAL_MIN_SCORE if least is None else least)
            scores = dict(zip(names, guess.shares.tolist(), strict=True))
            return {"labels": [names[tag] for tag in tags], "scores": scores}
        if self._kind == "target":
            numbers = list(guess.numbers)
            target = numbers if numbers[1:] else numbers[0]
            return {"target": target, "target_names": self._target_names}
        if guess.mask is not None:
            return {"mask": self._store.kept(guess.mask), **score, "class_names": names}
        found = guess.sure_objects(least or 0)
        return {"objects": list(self._objects(found, size)), "class_names": names}

    def _objects(self, found: Objects, size: Size) -> Iterator[Row]:
        height, width = size
        scales = {
            "boxes": [width, height] * 2,
            "keypoints": [width, height, 1],
            "corners": [width, height],
        }
        places = {
            "xyxy" if key == "boxes" else key: np.round(
                found[key] * scale, _PIXEL_DECIMALS
            ).tolist()
            for key, scale in scales.items()
            if key in found
        }
        for number, label in enumerate(found["labels"].tolist()):
            one = {"label": self._names[label], "score": float(found["scores"][number])}
            one |= {key: column[number] for key, column in places.items()}
            if "masks" in found:
                one["mask"] = self._store.kept(run_lengths.decoded(found["masks"][number]))
            yield one
