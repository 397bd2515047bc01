"""Works out what the values in a dataset's masks stand for."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.imaging import images, masks
from tfds_catsdogs.layouts.class_lists import ClassList
from tfds_catsdogs.model.samples import VOID, MaskStyle, Picture
from tfds_catsdogs.source.tree import Tree

_MOST_COLOURS = 64
# Ids are small. Larger values that are few were spread out to be visible.
_LARGEST_SPARSE_ID = 63
_MOST_LEVELS = 20
_VISIBLE_STEP = 32
_SPECK = 1e-4
_WHITE = 0xFFFFFF


@dataclasses.dataclass(frozen=True)
class Legend:
    style: MaskStyle
    names: Mapping[int, str]
    """By value, in class order."""


@dataclasses.dataclass(frozen=True)
class _Seen:
    values: frozenset[int] = frozenset()
    """Grey levels or palette indices; none for a colour picture."""
    colours: frozenset[int] = frozenset()
    palette: frozenset[tuple[int, int]] = frozenset()
    is_jpeg: bool = False
    is_two_tone: bool = True
    areas: Mapping[int, int] = dataclasses.field(default_factory=dict)
    """Pixels by grey level, for a grey picture without a palette."""


def _look_at(mask: Picture, limits: Limits) -> _Seen:
    try:
        with images.opened(bytes(mask.load()), limits) as image:
            if image.mode.startswith("I"):
                return _Seen(frozenset(masks.values_in(np.asarray(image))), is_two_tone=False)
            colours = np.asarray(image.convert("RGB"))
            counts = np.array(image.convert("L").histogram())
            is_grey = (colours[..., :1] == colours).all()
            is_two_tone = counts[32:224].sum() < 0.1 * counts.sum() and (
                is_grey or image.format == "JPEG"
            )
            found = masks.values_in(masks.packed(colours))[: 16 * _MOST_COLOURS]
            values, palette = [colour & 255 for colour in found] if is_grey else [], []
            if image.mode == "P":
                values = masks.values_in(np.asarray(image))
                table = masks.packed(np.reshape(image.getpalette() or [], (-1, 3))).tolist()
                palette = [(value, table[value]) for value in values if value < len(table)]
            elif image.mode == "1":
                values = [value // 255 for value in values]
            is_jpeg = image.format == "JPEG"
            areas = {v: int(counts[v]) for v in values} if image.mode not in ("P", "1") else {}
            return _Seen(
                frozenset(values), frozenset(found), frozenset(palette), is_jpeg, is_two_tone, areas
            )
    except Fault:
        return _Seen()  # The check lists it.


def legend(
    tree: Tree,
    files: Sequence[Picture],
    where: str,
    listed: ClassList | None,
    given: Sequence[str] | None,
) -> Legend:
    """`given` names the values in order, where the source has no list."""
    seen = list(thread_map(lambda mask: _look_at(mask, tree.limits), files, lambda mask: mask.size))
    values = {value for one in seen for value in one.values}
    colours = {colour for one in seen for colour in one.colours}
    palette = {entry for one in seen for entry in one.palette}
    listed = listed or (ClassList("class_names", list(given)) if given else None)
    is_soft = len(values) > 2 * _MOST_LEVELS and len(values & set(range(224, 255))) > 4
    strays = _stray_levels(seen)
    values -= strays
    is_binary = colours - {level * 0x010101 for level in strays} == {0, _WHITE}
    if any(one.is_jpeg for one in seen) or is_soft or is_binary:
        if all(one.is_two_tone for one in seen) and max(colours, default=0) >> 16 >= 128:
            if colours != {0, _WHITE}:
                tree.ledger.note(f"The masks in {where} have soft edges, and were cut at half.")
            return Legend("binary", _named([0, 255], listed, where, ["background", "foreground"]))
        if not is_soft:
            raise DatasetError(
                f"{where} holds JPEG masks that are not black and white. JPEG blurs class ids, so "
                "save them as PNG."
            )
    # A palette that was optimised for each file gives one colour different indices.
    is_shuffled = len(dict(palette)) < len(palette)
    has_colours = any(one.colours and not one.values for one in seen)
    if has_colours or is_shuffled or (palette and listed and colours <= set(listed.colours or ())):
        return Legend("colours", _named_colours(sorted(colours), listed, where))
    ids = sorted(values - {VOID})
    if not ids and not values:
        raise DatasetError(f"No mask in {where} can be read. Save them as PNG.")
    if listed and listed.ids and set(ids) <= set(listed.ids):
        return Legend("ids", dict(sorted(zip(listed.ids, listed.names, strict=True))))
    if not ids or (
        max(ids) > _LARGEST_SPARSE_ID and len(ids) < _MOST_LEVELS and not _fits(ids, listed)
    ):
        return Legend("ids", _named(sorted(values), listed, where, list(map(str, sorted(values)))))
    if max(ids) > VOID:
        raise DatasetError(
            f"The masks in {where} hold {len(ids)} values up to {max(ids)}, so they seem to number "
            "objects or give depths, not classes. Give masks with one value for each class."
        )
    count = max(max(ids) + 1, len(listed.names) if listed else 0)
    usual = ["background", "foreground"] if count == 2 else list(map(str, range(count)))
    return Legend("ids", _named(list(range(count)), listed, where, usual))


def _stray_levels(seen: Sequence[_Seen]) -> set[int]:
    """Specks that a brush left among levels which were spread out to be visible, and so no ids."""
    areas = collections.Counter[int]()
    for one in seen:
        areas.update(one.areas)
    specks = {level for level, area in areas.items() if area < _SPECK * areas.total()}
    levels = sorted(areas.keys() - specks)
    are_spread = len(levels) > 1 and min(np.diff(levels)) >= _VISIBLE_STEP
    are_rare_ids = specks == set(range(1, len(specks) + 1))  # Beside background and void.
    return specks if are_spread and not are_rare_ids else set()


def _fits(ids: list[int], listed: ClassList | None) -> bool:
    return listed is not None and max(ids) <= len(listed.names)


def _named(
    values: list[int], listed: ClassList | None, where: str, usual: list[str]
) -> dict[int, str]:
    names = listed.names if listed else usual
    if listed and len(names) == len(values) - 1 and "background" not in names[0].lower():
        names = ["background", *names]
    if len(names) != len(values):
        assert listed is not None
        raise DatasetError(
            f"{listed.path} names {len(listed.names)} classes, but the masks in {where} need "
            f"{len(values)}, for the values {some(values, 8)}. Give one name for each, in order."
        )
    return dict(zip(values, names, strict=True))


def _named_colours(colours: list[int], listed: ClassList | None, where: str) -> dict[int, str]:
    if listed and listed.colours:
        return dict(zip(listed.colours, listed.names, strict=True))
    if len(colours) > _MOST_COLOURS:
        raise DatasetError(
            f"The masks in {where} hold over {_MOST_COLOURS} colours, so their edges are blended "
            "or they number objects. Save them with one flat colour for each class."
        )
    usual = [f"#{colour:06x}" if colour else "background" for colour in colours]
    # A plain list does not say which colour is which; class_names is given knowing their order.
    is_given = listed is not None and listed.path == "class_names"
    return _named(colours, listed if is_given else None, where, usual)
