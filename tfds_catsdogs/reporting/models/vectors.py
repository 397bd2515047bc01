"""Embeds each stored image, and each box's crop, once."""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.threads import chunks, thread_map
from tfds_catsdogs.reporting.models.embedders import Embedder
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample
from tfds_catsdogs.store.memo import Memo

LEAST_CROP_SIDE = 8
_BATCH = 16
_CHUNKS_A_ROUND = 4
_BLOCK_CELLS = 1 << 24


class Subject(NamedTuple):
    name: str
    number: int | None
    """Of the object among those stored; None for the whole image."""
    label: int | None


class _Wanted(NamedTuple):
    subject: Subject
    key: str
    example: StoredExample


@dataclasses.dataclass(frozen=True)
class Embedded:
    subjects: list[Subject]
    vectors: np.ndarray

    def only(self, *, objects: bool) -> "Embedded":
        rows = [n for n, s in enumerate(self.subjects) if (s.number is not None) == objects]
        rows.sort(key=lambda row: self.subjects[row][:2])
        return Embedded([self.subjects[row] for row in rows], self.vectors[rows])

    def nearest(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each one's closest others, closest first, and their cosines; block by block."""
        total = len(self.vectors)
        count, step = min(count, total - 1), max(1, _BLOCK_CELLS // total)
        rows, cosines = np.zeros((total, count), int), np.zeros((total, count), np.float32)
        for start in range(0, total if count else 0, step):
            block = self.vectors[start : start + step] @ self.vectors.T
            np.fill_diagonal(block[:, start:], -2)
            best = np.argpartition(-block, count - 1, axis=1)[:, :count]
            best = np.take_along_axis(best, np.argsort(-np.take_along_axis(block, best, 1)), 1)
            rows[start : start + step] = best
            cosines[start : start + step] = np.take_along_axis(block, best, 1)
        return rows, cosines


def embedded(stored: StoredDataset, embedder: Embedder, memo: Memo) -> Embedded:
    """Unit vectors."""
    kind, load = (
        f"embedding 2 {embedder.identity} {stored.shape * stored.is_raw}",
        functools.cache(embedder.load),
    )

    def computed(new: list[_Wanted]) -> Iterator[bytes]:
        size, embed = load()
        by_picture = (list(run) for _, run in itertools.groupby(new, lambda one: one.example))
        cut = thread_map(functools.partial(_pixels, size), by_picture, lambda run: len(run) << 20)
        pixels = itertools.chain.from_iterable(cut)
        while batch := list(itertools.islice(pixels, _BATCH)):
            made = embed(np.array(batch, np.float32))
            yield from map(bytes, _vectors(made, len(batch), embedder.title))

    examples = (example for split in stored.splits for example in stored.examples(split))
    total = stored.info.splits.total_num_examples
    parts = chunks(progress(examples, "Embedding images", total, "images"), lambda e: len(e.data))
    subjects, vectors = [], []
    while some := list(itertools.chain.from_iterable(itertools.islice(parts, _CHUNKS_A_ROUND))):
        wanted = [one for example in some for one in _subjects(stored, example)]
        keys = [one.key if embedder.identity else "" for one in wanted]
        found = memo.recall_or_compute(kind, keys, wanted, computed)
        subjects += [one.subject for one in wanted]
        vectors.append(np.array([np.frombuffer(vector, np.float32) for vector in found]))
    return Embedded(subjects, np.concatenate(vectors))


def _subjects(stored: StoredDataset, example: StoredExample) -> Iterator[_Wanted]:
    digest, targets = hashlib.sha256(example.data).hexdigest(), example.targets
    label = targets.labels[0] if stored.task.has_one_label and targets.labels else None
    yield _Wanted(Subject(example.name, None, label), digest, example)
    if targets.relative_yxyx is not None:
        size = example.size()
        for number, (box, label) in enumerate(
            zip(targets.relative_yxyx, targets.labels, strict=True)
        ):
            if ((box[2:] - box[:2]) * size).min() >= LEAST_CROP_SIDE:
                yield _Wanted(
                    Subject(example.name, number, label), f"{digest} {box.tolist()}", example
                )


def _pixels(size: tuple[int, int], wanted: list[_Wanted]) -> list[np.ndarray]:
    """Of one image, which is decoded once."""
    example, boxes = wanted[0].example, wanted[0].example.targets.relative_yxyx
    image = example.image(at_least=size if boxes is None else None).convert("RGB")
    made = []
    for number in (one.subject.number for one in wanted):
        box = np.array([0, 0, 1, 1]) if boxes is None or number is None else boxes[number]
        window = tuple((box[[1, 0, 3, 2]].clip(0, 1) * (image.size * 2)).tolist())
        made.append(np.asarray(image.resize(size[::-1], Image.Resampling.BICUBIC, window)))
    return made


def _vectors(outputs: object, count: int, title: str) -> np.ndarray:
    try:
        values = np.asarray(outputs.detach() if hasattr(outputs, "detach") else outputs, np.float32)
    except (TypeError, ValueError):
        values = np.zeros((), np.float32)
    if values.ndim < 2 or len(values) != count or not np.isfinite(values).all():
        raise DatasetError(
            f"The model {title} gave {type(outputs).__name__} of shape {values.shape} for {count} "
            "images. It must give one array, with finite numbers in a row for each."
        )
    values = values.mean(axis=tuple(range(1, values.ndim - 1)))  # Feature maps are pooled.
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12)
