"""Says where a chain of steps probably does not do what the user expects."""

import numpy as np

from tfds_catsdogs.augment.chain import Chain
from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, some, warn
from tfds_catsdogs.loading.rows import DecodedRows
from tfds_catsdogs.model.samples import VOID
from tfds_catsdogs.store.dataset import StoredDataset

_PLACE_WORDS = frozenset(
    "x y u v cx cy xc yc xmin xmax ymin ymax xs ys left right top bottom row col column centre "
    "center point points pt kp kpt keypoint keypoints landmark landmarks corner box bbox coord "
    "coords angle steering yaw roll heading orientation rotation theta".split()
)


def about_default_size(chain: Chain, name: str) -> None:
    """For images that were resized although the user gave no size."""
    for step, size in chain.effects.crops[:1]:
        warn(
            f"augment: {step} would crop the images of {name} after they were resized to the "
            f"default {chain.reading.size}. To crop at the stored resolution, pass "
            f"patch_size={size} in its place. Otherwise give image_size."
        )
        return
    for step in chain.effects.resizes[:1]:
        warn(
            f"augment: {step} would get the images of {name} already resized to the default "
            f"{chain.reading.size}. It gets the stored ones only as the very first step. "
            "Otherwise give image_size."
        )


def about_sides(chain: Chain, name: str) -> None:
    """For keypoints whose pairs are not known."""
    for step in chain.effects.mirrors[:1]:
        warn(
            f"{step} cannot swap the left and right keypoints of {name}, so a left eye would keep "
            "its name on the right. If they have sides, give flip_idx in data.yaml, or names such "
            "as left_eye and right_eye, or drop the flip."
        )


def about_coordinates(chain: Chain) -> None:
    reading = chain.reading
    steps = ["patch_size"] * bool(reading.patch_size) + chain.effects.moves
    steps += [f"{reading.fit}_to_aspect_ratio"] * (reading.fit != "stretch")
    places = [n for n in reading.classes.target_names if _PLACE_WORDS.intersection(names.words(n))]
    if steps and places and reading.label_mode == "float":
        warn(
            f"The targets {some(places)} seem to be places or directions in the image, and do not "
            f"follow {some(steps)}. Move both in a per_example function, or annotate them as "
            "keypoints."
        )


def about_padding(chain: Chain, rows: DecodedRows) -> None:
    reading, classes = chain.reading, chain.reading.classes
    if reading.label_mode != "mask" or classes.fill != VOID or classes.is_fill_chosen:
        return
    steps = ["pad_to_aspect_ratio"] * (reading.fit == "pad") + chain.effects.pads
    for patches, covered in chain.grids:
        steps += ["patch_size"] * bool(np.less(covered or rows.sizes(), patches.size).any())
    if steps and len(classes.names) > VOID:
        raise DatasetError(
            f"{steps[0]} pads the masks, and with {len(classes.names)} classes no id is left for "
            "void. Give mask_fill, the class that the padding gets."
        )
    if steps:
        notice(
            f"{some(steps)}: padding in the masks is void ({VOID}), since no class is named "
            f"background. Give the loss ignore_class={VOID} (in PyTorch, ignore_index), and take "
            "any class weights from class_weights(this dataset). Or give mask_fill, the class "
            "that the padding gets."
        )


def about_max_boxes(chain: Chain, rows: DecodedRows) -> None:
    """For a `max_boxes` that the user gave."""
    room = chain.reading.max_objects
    if room and isinstance(rows.stored, StoredDataset):
        most = max(part.max_objects for part in rows.stored.statistics(rows.split))
        if (needed := most * chain.objects_factor) > room:
            warn(
                f"A mosaic may hold up to {needed} objects, and one with more than "
                f"max_boxes={room} will stop the run. Give max_boxes={needed}, or leave it out."
            )
