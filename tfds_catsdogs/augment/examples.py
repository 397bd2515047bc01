"""What the steps share that hand one example after another to foreign code."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch, blank, in_levels

# Standardised pixels stay below this, and no image that is worth training on does.
_NORMALISED_UP_TO = 8
_BRIGHT = 64


@dataclasses.dataclass
class Example:
    image: np.ndarray
    mask: np.ndarray | None
    objects: objects.Objects | None
    target: np.ndarray | None


def examples_of(batch: Batch) -> Iterator[Example]:
    found = batch.objects
    # At the stored resolution they may be the cache itself, which foreign code must not change.
    is_stored = isinstance(batch.images, list)
    own = np.array if is_stored else np.asarray
    for number, image in enumerate(batch.images if is_stored else batch.pixels()):
        yield Example(
            own(image),
            None if batch.masks is None else own(batch.masks[number]),
            objects.chosen(found, found["owner"] == number) if found else None,
            None if batch.targets is None else batch.targets[number],
        )


def as_image(made: object, given: np.ndarray, name: str) -> np.ndarray:
    """As uint8 with three axes."""
    image = np.atleast_3d(np.asarray(made))
    if image.ndim != 3 or image.shape[-1] not in (1, 3) or not image.size:
        raise DatasetError(
            f"augment: {name} gave an image of shape {np.shape(image)}. It must be (height, width, "
            "channels), with 1 or 3 channels."
        )
    if image.dtype == np.uint8:
        return image
    if 0 < image.max() <= _NORMALISED_UP_TO and given.max() >= _BRIGHT:
        raise DatasetError(
            f"augment: {name} seems to normalise the image. Keep its levels from 0 to 255, and "
            "pass normalize= instead. In a Compose, a plain Normalize() may come last."
        )
    return in_levels(image)


def gather(examples: Iterable[Example], batch: Batch, name: str) -> None:
    """Puts them back into the batch."""
    made = list(examples)
    shape = made[0].image.shape
    for example in made:
        if example.image.shape != shape:
            raise unequal_sizes(name, shape, example.image.shape)
        planes = [
            *([] if example.mask is None else [example.mask]),
            *(example.objects or {}).get("masks", ()),
        ]
        if other := next((plane.shape for plane in planes if plane.shape != shape[:2]), None):
            raise DatasetError(
                f"augment: {name} gave an image of {shape[:2]} with a mask of {other}. Change both."
            )
    batch.images = np.stack([example.image for example in made], out=blank((len(made), *shape)))
    if batch.masks is not None:
        batch.masks = np.array([example.mask for example in made], np.uint8)
    if batch.targets is not None:
        batch.targets = np.array([example.target for example in made], batch.targets.dtype)
    if batch.objects:
        owned = [
            {**e.objects, "owner": np.full(len(e.objects["labels"]), n)}
            for n, e in enumerate(made)
            if e.objects
        ]
        batch.objects = objects.joined(owned)


def unequal_sizes(name: str, one: tuple[int, ...], other: tuple[int, ...]) -> DatasetError:
    return DatasetError(
        f"augment: {name} gives images of several shapes, such as {one} and {other}, which make no "
        "batch. End it with a resize, or a crop to one size."
    )
