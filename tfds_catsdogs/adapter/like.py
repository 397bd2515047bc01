"""All that a model depends on in its input, and how `like=` passes that on."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

from tfds_catsdogs.augment.chain import Chain
from tfds_catsdogs.base.messages import notice, warn
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.loading.patches import Crop
from tfds_catsdogs.loading.resizing import Resize
from tfds_catsdogs.loading.rows import DecodedRows
from tfds_catsdogs.store.dataset import Split, StoredDataset

SAVED_OPTIONS = (
    "image_size", "patch_size", "color_mode", "interpolation", "crop_to_aspect_ratio",
    "pad_to_aspect_ratio", "fast_decode", "normalize", "bounding_box_format", "min_visibility",
    "mask_fill", "void_classes",
)  # fmt: skip
"""Those of every preprocessing file, beside any `label_mode`."""
_FITS = {"crop_to_aspect_ratio", "pad_to_aspect_ratio"}


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    model: Learnt | None
    """The dataset whose class ids and conversions the model has learnt."""
    options: Mapping[str, object]
    channels_first: bool
    steps: Sequence[object]
    """What stays of `augment`."""
    left_out: Sequence[str]
    """The names of the user's functions that do not."""
    doubts: Sequence[str]
    batch_size: int
    """One that the model has room for."""
    training: tuple[StoredDataset, Split] | None = None
    """What the first dataset of a chain of `like=` reads. A file does not know it."""

    @classmethod
    def of(cls, rows: DecodedRows, chain: Chain, like: Self | None, batch_size: int) -> Self:
        stored, reading = rows.stored, chain.reading
        classes, is_patch_size = reading.classes, reading.size == reading.patch_size
        options: dict[str, object] = {
            "image_size": None if is_patch_size else reading.size,
            "patch_size": reading.patch_size,
            "color_mode": "rgb" if reading.channels == 3 else "grayscale",
            "interpolation": reading.interpolation,
            "crop_to_aspect_ratio": reading.fit == "crop",
            "pad_to_aspect_ratio": reading.fit == "pad",
            "fast_decode": reading.fast_decode,
            "normalize": reading.normalize,
            "bounding_box_format": reading.box_format,
            "min_visibility": reading.min_visibility,
            "mask_fill": classes.fill if classes.is_fill_chosen else None,
            "void_classes": classes.void or None,
        }
        if mode := reading.label_mode or (like and like.options.get("label_mode")):
            options["label_mode"] = mode
        model, training = None, None
        if like and like.model:
            model, training = like.model, like.training
        elif isinstance(stored, StoredDataset):
            model, training = Learnt.of(stored), (stored, rows.split)
        return cls(
            model=model,
            options=options,
            channels_first=reading.channels_first,
            steps=chain.for_prediction,
            left_out=chain.left_out,
            doubts=chain.doubts,
            batch_size=batch_size,
            training=training,
        )

    def for_call(self, given: Mapping[str, object]) -> dict[str, object]:
        """The options that a call takes from here, beside those that it gives itself."""
        own = set(given)
        if own & _FITS:
            own |= _FITS
        if given.get("patch_size") is not None and self.options["patch_size"] is None:
            own.add("image_size")  # It was the whole image's, and would resize the patches.
        return {name: value for name, value in self.options.items() if name not in own}

    def without_grids(self) -> Self:
        """For whole images."""
        grids = [n for n, step in enumerate(self.steps) if isinstance(step, Crop) and step.is_grid]
        if not grids:
            return self
        later = [step for step in self.steps[grids[0] :] if not isinstance(step, Crop | Resize)]
        return dataclasses.replace(self, steps=[*self.steps[: grids[0]], *later])


def steps_like(like: Preprocessing | None, augment: object) -> object:
    """`augment` if it is given; else what a model needs of the steps of `like`."""
    if augment is not None or like is None:
        return augment
    for name in like.left_out[:1]:
        notice(f"like: {name} is taken for augmentation, and left out. If not, give it in augment.")
    for doubt in like.doubts[:1]:
        warn(f"like: {doubt}")
    for crop in [step for step in like.steps if isinstance(step, Crop) and step.is_grid][-1:]:
        notice(
            f"like: the model was trained on crops of {crop.size}, so each image comes as patches "
            "of that size. patch_size=None gives whole images."
        )
    return like.steps
