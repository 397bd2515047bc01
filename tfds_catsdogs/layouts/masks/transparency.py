"""Decides whether the shapes of a dataset's masks lie in their colours or in their opacity."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import Image

from tfds_catsdogs.imaging import masks

_FEWEST_PHOTO_COLOURS = 65


@dataclasses.dataclass(frozen=True)
class Layer:
    """What a mask with an alpha channel, or with transparent palette entries, shows."""

    opacities: frozenset[int]
    shown: frozenset[int]
    """The colours of the pixels that are not wholly transparent."""
    hidden: frozenset[int]
    """The colours of the others, or their palette indices."""
    hides_a_shown_colour: bool
    """Other than black, which is the usual background."""
    black_areas: tuple[int, int]
    """Shown and hidden."""
    is_photo: bool
    has_half_clear_areas: bool
    """As opposed to soft edges."""


def layer_of(image: Image.Image) -> Layer | None:
    if not image.has_transparency_data:
        return None
    pixels = np.asarray(image.convert("RGBA"))
    colours, opacity = masks.packed(pixels[..., :3]), pixels[..., 3]
    is_shown = opacity > 0
    shown, hidden = _values(colours[is_shown]), _values(colours[~is_shown])
    return Layer(
        _values(opacity),
        shown,
        _values(np.asarray(image)[~is_shown]) if image.mode == "P" else hidden,
        hides_a_shown_colour=bool((shown & hidden) - {0}),
        black_areas=(int((colours[is_shown] == 0).sum()), int((colours[~is_shown] == 0).sum())),
        is_photo=len(shown) >= _FEWEST_PHOTO_COLOURS and not _is_flat(colours, is_shown),
        has_half_clear_areas=_is_flat(opacity, is_shown & (opacity < opacity.max())),
    )


def _values(pixels: np.ndarray) -> frozenset[int]:
    return frozenset(masks.values_in(pixels)[:256] if pixels.size else ())


def _is_flat(pixels: np.ndarray, where: np.ndarray) -> bool:
    """Whether most of those pixels equal their neighbours to the right and below."""
    same = (pixels[:-1, :-1] == pixels[1:, :-1]) & (pixels[:-1, :-1] == pixels[:-1, 1:])
    return bool(2 * same[where[:-1, :-1]].sum() > where.sum())


def _varying(layers: Sequence[Layer]) -> list[Layer]:
    """An opacity that is the same all over a mask draws nothing."""
    return [layer for layer in layers if len(layer.opacities) > 1]


def holds_the_shapes(layers: Sequence[Layer]) -> bool:
    """So it does in cut-out photos, and where all is drawn in one colour."""
    drawn = _varying(layers)
    if not drawn:
        return False
    if 2 * sum(layer.is_photo for layer in drawn) > len(drawn):
        return True
    shown = {colour for layer in layers for colour in layer.shown}
    hidden = {colour for layer in layers for colour in layer.hidden}
    is_hard = all(len(layer.opacities) == 2 for layer in drawn)
    # Then the colour is kept, since a class list may name it.
    colours_say_the_same = hidden == {0} and shown != {0} and is_hard
    return len(shown) == 1 and not colours_say_the_same


def splits_a_colour(layers: Sequence[Layer], black_may_be_a_class: bool) -> bool:
    """Whether one colour is both a class and, where it is transparent, the background."""
    drawn = _varying(layers)
    shown, hidden = (sum(layer.black_areas[n] for layer in drawn) for n in (0, 1))
    # A black background may have transparent corners, but those are the lesser part.
    is_drawn_in_black = black_may_be_a_class and 0 < shown < hidden
    return is_drawn_in_black or any(layer.hides_a_shown_colour for layer in drawn)


def has_soft_edges(layers: Sequence[Layer]) -> bool:
    """Otherwise each level of opacity is a class."""
    graded = [layer for layer in layers if len(layer.opacities) > 2]
    is_visible = any(max(layer.opacities) >= 128 for layer in graded)
    return is_visible and 2 * sum(layer.has_half_clear_areas for layer in graded) < len(graded)
