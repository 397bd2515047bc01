"""The step that runs Albumentations, so that boxes, masks and keypoints follow.

Only a user who has given one of its transforms gets here, so the library stays optional.
"""

import copy
import random
import threading
from collections.abc import Sequence
from typing import Any

import albumentations
import numpy as np

from tfds_catsdogs.augment.albumentations_kinds import NAME, every_transform
from tfds_catsdogs.augment.examples import Example, as_image, examples_of, gather
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.imaging import masks, opencv
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.loading.reading import Reading

_BOX_FILTERS = ("min_area", "min_visibility", "min_width", "min_height", "max_accept_ratio")
# Small triangles, whose corners come to run the other way round in a mirror.
_MARKS = (
    np.array([[0.5, 0.5], [0.3, 0.3], [0.6, 0.3], [0.3, 0.6], [0.6, 0.6]])[:, None]
    + [[0, 0], [0.1, 0], [0, 0.1]]
).reshape(-1, 2)


class Albumentations:
    """It works on copies of the transform: they hold state, and each thread needs its own."""

    def __init__(
        self,
        transform: Any,
        reading: Reading,
        keypoint_flips: np.ndarray | None,
        *,
        has_parts: bool,
    ) -> None:
        """`has_parts` says that the objects have more than boxes."""
        self._reading, self._flips = reading, keypoint_flips
        self._transform = copy.deepcopy(transform)
        self._local = threading.local()
        if isinstance(transform, albumentations.ReplayCompose):
            self._transform.set_deterministic(False)  # Nobody would get what it records.
        parts = list(every_transform(self._transform))
        self._mosaics = [part for part in parts if type(part).__name__ == "Mosaic"]
        if self._mosaics and has_parts:
            raise DatasetError(
                "augment: the Mosaic of Albumentations cannot move the masks or points of objects. "
                "Pass mosaic=0.5 instead."
            )
        self._fills = {reading.classes.fill}
        for part in parts if reading.has_places else ():
            self._adapt(part)

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_local"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _local=threading.local())

    def _adapt(self, part: Any) -> None:
        cv2, is_mask = opencv.load(), self._reading.label_mode == "mask"
        if getattr(part, "mask_interpolation", None) not in (None, cv2.INTER_NEAREST_EXACT):
            part.mask_interpolation = cv2.INTER_NEAREST
        if is_mask and self._reading.classes.fill and type(part).__name__ == "GridElasticDeform":
            raise DatasetError(
                "augment: GridElasticDeform leaves specks of class 0 in masks. Use "
                "ElasticTransform, or pass mask_fill=0 if that class is the background."
            )
        if getattr(part, "area_for_downscale", None) == "image_mask":
            part.area_for_downscale = "image"
        if (fill := getattr(part, "fill_mask", None)) is not None:
            part.fill_mask = (fill or self._reading.classes.fill) if is_mask else 0
            self._fills.update(np.ravel(part.fill_mask).astype(int).tolist())
        repeating = (cv2.BORDER_REFLECT, cv2.BORDER_REFLECT_101, cv2.BORDER_WRAP)
        if not is_mask and getattr(part, "border_mode", None) in repeating:
            part.border_mode = cv2.BORDER_CONSTANT
            notice(
                f"augment: {type(part).__name__} gets a constant border, since its border_mode "
                "would show objects again."
            )

    def _composed(self, has_points: bool) -> Any:
        """With our own formats for the targets, and the user's filters of boxes."""
        if not hasattr(self._local, "compose"):
            own, boxes, points = copy.deepcopy(self._transform), None, None
            is_compose = isinstance(own, albumentations.Compose)
            if self._reading.label_mode == "boxes":
                theirs = getattr(
                    own.processors.get("bboxes") if is_compose else None, "params", None
                )
                filters = {key: getattr(theirs, key) for key in _BOX_FILTERS if theirs}
                least = max(filters.pop("min_visibility", 0), self._reading.min_visibility)
                boxes = albumentations.BboxParams(
                    "pascal_voc", clip=True, min_visibility=least, **filters
                )
            if has_points:
                points = albumentations.KeypointParams("xy", remove_invisible=False)
            parts, chance = (own.transforms, own.p) if is_compose else ([own], 1)
            # Without a transform that takes targets, the library warns that they go unused.
            parts = [*parts, albumentations.NoOp(p=0)]
            self._local.compose = albumentations.Compose(parts, boxes, points, p=chance)
        return self._local.compose

    def _move_probes(self, batch: Batch, draws: Draws) -> None:
        """By the image's corners as points, since the library would clip a box."""
        points = albumentations.KeypointParams("xy", remove_invisible=False)
        parts = [copy.deepcopy(self._transform), albumentations.NoOp(p=0)]
        for part in every_transform(parts[0]):
            if hasattr(part, "border_mode"):  # One that reflects would repeat the points.
                part.border_mode = opencv.load().BORDER_CONSTANT
        compose, images, corners = albumentations.Compose(parts, keypoint_params=points), [], []
        for image, seed in zip(batch.images, draws.seeds().tolist(), strict=True):
            compose.set_random_state(np.random.default_rng(seed), random.Random(seed))
            frame = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]) * image.shape[1::-1]
            made = compose(image=image, keypoints=frame)
            images.append(as_image(made["image"], image, NAME))
            corners.append(np.asarray(made["keypoints"]) / made["image"].shape[1::-1])
        assert batch.objects
        batch.images = np.stack(images)
        batch.objects = objects.moved(batch.objects, objects.onto_corners(np.array(corners)))

    def __call__(self, batch: Batch, draws: Draws) -> None:
        if batch.is_probe:
            self._move_probes(batch, draws)
            return
        others = []
        for _ in range(max((np.prod(part.grid_yx) for part in self._mosaics), default=1) - 1):
            assert batch.others
            others.append(examples_of(batch.others(draws)))
        groups = zip(examples_of(batch), *others, strict=True)
        gather(map(self._changed, groups, draws.seeds().tolist()), batch, NAME)

    def _changed(self, examples: Sequence[Example], seed: int) -> Example:
        """The first is the example itself, and any others are for a mosaic."""
        first, count = examples[0], 0
        given = []
        for example in examples:
            given.append(_arguments(example, count))
            count += len(example.objects["labels"]) if example.objects else 0
        arguments = given[0] | {part.metadata_key: given[1:] for part in self._mosaics}
        compose = self._composed("keypoints" in arguments)
        compose.set_random_state(np.random.default_rng(seed), random.Random(seed))
        made = compose(**arguments)
        image, mask = as_image(made["image"], first.image, NAME), made.get("mask")
        if mask is not None:
            self._require_known_ids(mask, examples)
        found = None
        if parts := [example.objects for example in examples if example.objects]:
            pooled = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            found = self._objects(made, pooled, image.shape[1::-1])
        return Example(image, mask, found, first.target)

    def _require_known_ids(self, mask: np.ndarray, examples: Sequence[Example]) -> None:
        known = [masks.values_in(e.mask) for e in examples if e.mask is not None]
        if invented := set(masks.values_in(mask)).difference(self._fills, *known):
            raise DatasetError(
                f"augment: {NAME} put the id {min(invented)} into a mask that did not have it. "
                "Take out the transform that blends or pads masks without a setting for it."
            )

    def _objects(
        self, made: dict[str, Any], before: objects.Objects, sides: tuple[int, ...]
    ) -> objects.Objects:
        rows = np.reshape(made["bboxes"], (-1, 5))
        numbers, parts = rows[:, 4].round().astype(int), {}
        if "masks" in before:
            parts["masks"] = objects.boxed(made["masks"][number] for number in numbers)
        is_mirrored = False
        if key := _point_key(before):
            # By their numbers, since some transforms drop or reorder points.
            count = before[key].shape[1]
            points = np.full((len(before[key]) * count + len(_MARKS), 2), np.nan)
            moved = np.reshape(made["keypoints"], (-1, 3))
            points[moved[:, 2].round().astype(int)] = (moved[:, :2] + 0.5) / sides
            corners = np.nan_to_num(points[-len(_MARKS) :].reshape(-1, 3, 2))
            is_mirrored = np.sign(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() < 0
            points = points[: -len(_MARKS)].reshape(-1, count, 2)[numbers]
            parts[key] = np.concatenate(
                [np.nan_to_num(points, nan=-1), before[key][numbers, :, 2:]], -1
            )
        found = objects.made(0, before["labels"][numbers], rows[:, :4] / (sides * 2), **parts)
        found["visibility"] = before["visibility"][numbers]
        if key == "keypoints":
            found[key] = objects.in_view(found[key])
            if is_mirrored and self._flips is not None:
                found[key] = objects.mirrored(found, np.ones(len(numbers), bool), self._flips)
        if "masks" in found:  # The corner of a box may stay in view without any of its object.
            found = objects.chosen(found, np.array([mask.any() for mask in found["masks"]], bool))
        return objects.moved(found, np.eye(3)[None])  # It fits oriented boxes to their corners.


def _point_key(found: objects.Objects) -> str | None:
    return next((key for key in ("keypoints", "corners") if key in found), None)


def _arguments(example: Example, start: int) -> dict[str, Any]:
    """Each box and point carries its number, and those of the boxes count from `start`."""
    arguments: dict[str, Any] = {"image": example.image}
    if example.mask is not None:
        arguments["mask"] = example.mask
    if not (found := example.objects):
        return arguments
    sides, count = example.image.shape[1::-1], len(found["labels"])
    arguments["bboxes"] = np.column_stack([found["boxes"] * (sides * 2), start + np.arange(count)])
    if "masks" in found and count:
        arguments["masks"] = np.stack(list(map(np.asarray, found["masks"])))
    if key := _point_key(found):
        points = np.concatenate([_MARKS, found[key][..., :2].reshape(-1, 2)])
        numbers = np.arange(len(points)) - len(_MARKS)
        # To the library, a point's coordinates number pixels, whose centres are ours less a half.
        arguments["keypoints"] = np.column_stack([points * sides - 0.5, numbers])
    return arguments
