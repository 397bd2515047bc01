"""Stored examples and batches, in the one form that drawing and judging need."""

import functools
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from tfds_catsdogs.adapter.described import RECENT, Legend
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.loading import normalizing, objects
from tfds_catsdogs.loading.outputs import map_arrays
from tfds_catsdogs.model.options import BoxFormat, Normalize
from tfds_catsdogs.model.samples import VOID, Size, TaskName
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import Targets, Task
from tfds_catsdogs.reporting.drawing import SIDE
from tfds_catsdogs.store.dataset import Split, StoredDataset

_PARTS: dict[str, TaskName] = {
    "masks": "instance_segmentation",
    "keypoints": "keypoints",
    "corners": "oriented_boxes",
}
# MixUp leaves traces of other classes.
_LEAST_SHARE = 0.1
_SLACK = 0.01


class Viewed(NamedTuple):
    name: str
    split: str
    task: Task | None
    """None without targets."""
    targets: Callable[[], Targets]
    image: Callable[[], Image.Image]


def of_stored(stored: StoredDataset, split: Split) -> Iterator[Viewed]:
    for example in stored.examples(split):
        yield Viewed(
            example.name,
            str(split),
            stored.task,
            lambda example=example: example.targets,  # type: ignore[misc]
            functools.partial(example.image, (SIDE, SIDE)),
        )


def parts_of(batch: Any) -> tuple[np.ndarray, Any, Sequence[str]]:
    """Images, targets and names, with a batch axis."""
    images, *rest = map_arrays(np.asarray, batch if type(batch) is tuple else (batch,))
    if not isinstance(images, np.ndarray) or images.ndim not in (3, 4):
        raise DatasetError(
            "show takes a builder, a source, a dataset, or a batch of (images, targets). For the "
            "dicts of tfds.load, give its builder."
        )
    if images.ndim == 3:
        images, *rest = map_arrays(lambda part: part[None], (images, *rest))
    has_names = rest and isinstance(rest[-1], np.ndarray) and rest[-1].dtype.kind == "U"
    names = rest.pop().tolist() if has_names else [""] * len(images)
    return images, rest[0] if rest else None, names


def legend_for(images: np.ndarray, targets: Any) -> Legend | None:
    """That of the latest dataset that could have given this batch."""

    def fits(legend: Legend) -> bool:
        normalize, mode = legend.reading.normalize, legend.reading.label_mode
        low, high = normalizing.RANGES.get(str(normalize), (-np.inf, np.inf))
        is_within = low - _SLACK <= images.min() and images.max() <= high + _SLACK
        is_scaled = normalize != "pixels" or images.max() > 1
        return (
            legend.shape == images.shape[1:]
            and (normalize is None) == (images.dtype == np.uint8)
            and ((is_within and is_scaled) or legend.is_preprocessed)
            and (targets is None or isinstance(targets, dict) == (mode == "boxes"))
        )

    fitting = list(filter(fits, RECENT))
    if len({(f.reading.normalize, f.reading.box_format, *f.class_names) for f in fitting}) > 1:
        notice("show: several datasets give such batches, and the latest was taken. Pass like=.")
    return fitting[-1] if fitting else None


def _guessed(images: np.ndarray) -> Normalize:
    names: list[Normalize] = ["unit", "symmetric"] if images.max() <= 1 + _SLACK else []
    names += ["pixels"] if images.max() > 16 else []
    fitting = (n for n in names if images.min() >= normalizing.RANGES[str(n)][0] - _SLACK)
    guess: Normalize = next(fitting, "standardize")
    if images.dtype != np.uint8:
        notice(f"show: the images were taken for normalize={guess!r}. like= would tell.")
    return guess


def of_batch(batch: Any, legend: Legend | None, names: Sequence[str] = ()) -> Iterator[Viewed]:
    images, targets, own_names = parts_of(batch)
    normalize = legend.reading.normalize if legend else _guessed(images)
    if legend and legend.is_preprocessed and images.min() < 0 and normalize in ("pixels", "unit"):
        normalize = "standardize"  # A callable has changed the scale.
    if images.shape[-1] not in (1, 3):
        images = images.transpose(0, 2, 3, 1)
    size = (images.shape[1], images.shape[2])
    for number, (pixels, name) in enumerate(zip(images, names or own_names, strict=True)):
        task, found = None, Targets([])
        if isinstance(targets, dict):
            row = {key: values[number] for key, values in targets.items()}
            task = task_of_columns(row)
            found = objects_in(row, legend.reading.box_format if legend else "yxyx", size)
        elif targets is not None:
            task, found = _whole_picture(targets[number], legend)
        image = functools.partial(_image, pixels, normalize)
        yield Viewed(name, "", task, lambda found=found: found, image)  # type: ignore[misc]


def task_of_columns(columns: Container[str]) -> Task:
    return TASKS[next((_PARTS[key] for key in _PARTS if key in columns), "detection")]


def _image(pixels: np.ndarray, normalize: Normalize | None) -> Image.Image:
    levels = normalizing.restored(pixels, normalize)
    return Image.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels)


def _whole_picture(target: np.ndarray, legend: Legend | None) -> tuple[Task, Targets]:
    mode = legend.reading.label_mode if legend else None
    if target.ndim >= 2:
        mask = target.squeeze().astype(np.uint8)
        has_void = not legend or len(legend.class_names) <= VOID
        labels = [label for label in np.unique(mask).tolist() if label != VOID or not has_void]
        return TASKS["semantic_segmentation"], Targets(labels, class_mask=mask)
    if mode == "float" or (
        not mode and not np.isin(target, (0, 1)).all() and target.dtype.kind == "f"
    ):
        return TASKS["regression"], Targets(
            [], () if np.isnan(target).all() else tuple(target.flat)
        )
    if not target.ndim or (target.size == 1 and mode != "multi_hot"):
        label = round(target.item())
        return TASKS["classification"], Targets([label] * (label >= 0))
    labels = [n for n in np.argsort(-target, kind="stable").tolist() if target[n] >= _LEAST_SHARE]
    return TASKS["multi_label" if mode == "multi_hot" else "classification"], Targets(labels)


def objects_in(row: Mapping[str, np.ndarray], box_format: BoxFormat, size: Size) -> Targets:
    """Of one image, without the padding."""
    present = {key: values[row["labels"] >= 0] for key, values in row.items()}
    places = objects.from_format(present, box_format, size)
    return Targets(
        present["labels"].astype(int).tolist(),
        relative_yxyx=places["boxes"][:, [1, 0, 3, 2]],
        keypoints=places.get("keypoints"),
        corners=places.get("corners"),
        object_masks=lambda: present.get("masks", ()),
    )
