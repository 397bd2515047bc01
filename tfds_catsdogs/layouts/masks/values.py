"""Works out what the values in a dataset's masks stand for."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.imaging import images, masks
from tfds_catsdogs.layouts.class_lists import ClassList
from tfds_catsdogs.layouts.masks import object_numbers, transparency
from tfds_catsdogs.model.samples import VOID, MaskStyle, Picture
from tfds_catsdogs.source.tree import Tree

_MOST_COLOURS = 64
# Ids are small. Larger values that are few were spread out to be visible.
_LARGEST_SPARSE_ID = 63
_MOST_LEVELS = 20
_VISIBLE_STEP = 32
_SPECK = 1e-4
_WHITE = 0xFFFFFF
_MOST_CLASSES = 256
_GIVEN = "class_names"


@dataclasses.dataclass(frozen=True)
class Legend:
    style: MaskStyle
    names: Mapping[int, str]
    """By value, in class order."""


@dataclasses.dataclass(frozen=True)
class _Seen:
    values: frozenset[int] = frozenset()
    """Grey levels or palette indices; none for a colour image."""
    colours: frozenset[int] = frozenset()
    palette: frozenset[tuple[int, int]] = frozenset()
    is_jpeg: bool = False
    is_two_tone: bool = True
    areas: Mapping[int, int] = dataclasses.field(default_factory=dict)
    """Pixels by grey level, for a grey image without a palette."""
    is_dark: bool = False
    """Whether nothing in it is half as bright as white."""
    layer: transparency.Layer | None = None


def _look_at(mask: Picture, limits: Limits, at_opacity: bool) -> _Seen:
    try:
        with images.opened(bytes(mask.load()), limits) as image:
            if image.mode.startswith("I"):
                deep = frozenset(masks.values_in(np.asarray(image)))
                return _Seen(deep, is_two_tone=False, is_dark=max(deep) < 128)
            if at_opacity:
                image = masks.opacity_of(image)
            colours = np.asarray(images.as_rgb(image))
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
                frozenset(values),
                frozenset(found),
                frozenset(palette),
                is_jpeg,
                is_two_tone,
                areas,
                is_dark=not counts[128:].any(),
                layer=transparency.layer_of(image),
            )
    except Fault:
        return _Seen()  # The check lists it.


def legend(
    tree: Tree,
    files: Sequence[Picture],
    where: str,
    listed: ClassList | None,
    given: Sequence[str] | None,
    *,
    are_classes: bool = False,
) -> Legend:
    """`given` names the values in order, where the source has no list.

    With `are_classes`, the user has said that the values do not number objects.
    """

    def look(at_opacity: bool) -> list[_Seen]:
        return list(
            thread_map(lambda m: _look_at(m, tree.limits, at_opacity), files, lambda m: m.size)
        )

    listed = listed or (ClassList(_GIVEN, list(given)) if given else None)
    seen = look(at_opacity=False)
    layers = [one.layer for one in seen if one.layer]
    if transparency.holds_the_shapes(layers):
        tree.ledger.note(
            f"The masks in {where} were read from their alpha channel, where transparent is 0."
        )
        if transparency.has_soft_edges(layers):
            tree.ledger.note(f"The masks in {where} have soft edges, and were cut at half.")
            return Legend("alpha_binary", _two_classes(listed, where))
        found = _of_values(tree, look(at_opacity=True), where, listed, are_classes)
        if found.style == "colours":
            raise _unclear_transparency(where)
        return Legend("alpha_binary" if found.style == "binary" else "alpha_ids", found.names)
    if not _fits_ids(seen, listed) and (
        merged := _of_objects(tree, files, seen, where, listed, are_classes)
    ):
        return merged
    found = _of_values(tree, seen, where, listed, are_classes)
    by_index = found.style == "ids" and any(one.palette for one in seen)
    if not by_index and transparency.splits_a_colour(layers, found.style == "colours"):
        raise _unclear_transparency(where)
    return found


def _unclear_transparency(where: str) -> LayoutError:
    return LayoutError(
        f"The masks in {where} tell classes apart both by colour and by their alpha channel, so "
        "neither alone gives them. Save them without transparency, with one flat colour for each "
        "class and one for the background."
    )


def _of_objects(
    tree: Tree,
    files: Sequence[Picture],
    seen: Sequence[_Seen],
    where: str,
    listed: ClassList | None,
    are_classes: bool,
) -> Legend | None:
    """Masks that number objects are one class, if that has a name. None to read them as ids."""
    values = {value for one in seen for value in one.values}
    if any(one.is_jpeg or (one.colours and not one.values) for one in seen):
        return None
    likelihood = object_numbers.likelihood(files, [one.values for one in seen], tree.limits)
    if likelihood == "no":
        return None
    if listed and len(listed.names) <= 2:
        tree.ledger.note(f"The masks in {where} number objects, which all became one class.")
        return Legend("nonzero", _named([0, 1], listed, where, []))
    seems = (
        f"The masks in {where} seem to number objects, not classes: they hold values up to "
        f"{max(values - {VOID})}, each in one piece. To make one class of all objects, pass "
        "class_names=['background', 'object']; to keep them apart, task='instance_segmentation'."
    )
    otherwise = "If the values are classes, name them or pass task='semantic_segmentation'."
    if listed:
        return None  # It is too short, which is said later.
    if are_classes:
        tree.ledger.note(seems)
    elif likelihood == "perhaps":
        tree.ledger.warn(f"{seems} {otherwise}")
    else:
        raise LayoutError(f"{seems} {otherwise}")
    return None


def _fits_ids(seen: Sequence[_Seen], listed: ClassList | None) -> bool:
    """Whether the list has a name for every value."""
    ids = {value for one in seen for value in one.values} - {0, VOID}
    if listed is None:
        return False
    return ids <= set(listed.ids or ()) or len(ids) <= len(listed.names)


def _is_soft(values: set[int]) -> bool:
    """Whether the levels fade up to white, which ends them."""
    is_many = len(values) > 2 * _MOST_LEVELS
    return is_many and len(values & set(range(224, 255))) > 4 and max(values) <= 255


def _mixes_1_with_255(seen: Sequence[_Seen], listed: ClassList | None) -> bool:
    """Whether some masks draw in 1 and others in white. Void would lie beside a 1 somewhere."""
    if listed and (len(listed.names) > 2 or VOID in (listed.ids or ())):
        return False
    if not any(one.is_dark and 1 in one.values and not one.is_jpeg for one in seen):
        return False
    rest = [one for one in seen if not (one.is_dark and one.values <= {0, 1}) and one.values]
    return any(len(one.values) > 1 for one in rest) and all(
        one.values <= {0, VOID} or (one.is_two_tone and (one.is_jpeg or _is_soft(set(one.values))))
        for one in rest
    )


def _two_classes(listed: ClassList | None, where: str) -> dict[int, str]:
    return _named([0, 255], listed, where, ["background", "foreground"])


def _of_values(
    tree: Tree, seen: Sequence[_Seen], where: str, listed: ClassList | None, are_classes: bool
) -> Legend:
    if _mixes_1_with_255(seen, listed):
        tree.ledger.note(
            f"Some masks in {where} hold 0 and 1, and others 0 and 255, so both were read as the "
            "foreground. If 255 is void, give a classes.txt with the lines '0 background', "
            "'1 foreground' and '255 void'."
        )
        return Legend("binary", _two_classes(listed, where))
    values = {value for one in seen for value in one.values}
    colours = {colour for one in seen for colour in one.colours}
    palette = {entry for one in seen for entry in one.palette}
    is_soft = _is_soft(values) or _has_faint_edges(seen, values)
    strays = _stray_levels(seen)
    values -= strays
    is_binary = colours - {level * 0x010101 for level in strays} == {0, _WHITE}
    if any(one.is_jpeg for one in seen) or is_soft or is_binary:
        if all(one.is_two_tone for one in seen) and max(colours, default=0) >> 16 >= 128:
            if colours != {0, _WHITE}:
                tree.ledger.note(f"The masks in {where} have soft edges, and were cut at half.")
            return Legend("binary", _two_classes(listed, where))
        if not is_soft:
            raise LayoutError(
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
        raise LayoutError(f"No mask in {where} can be read. Save them as PNG.")
    if listed and listed.ids and set(ids) <= set(listed.ids):
        return Legend("ids", dict(sorted(zip(listed.ids, listed.names, strict=True))))
    is_few = len(ids) < _MOST_LEVELS
    if ids and max(ids) > VOID and (are_classes or listed):
        is_few = len(values) <= _MOST_CLASSES
    if not ids or (max(ids) > _LARGEST_SPARSE_ID and is_few and not _fits(ids, listed)):
        return Legend("ids", _named(sorted(values), listed, where, list(map(str, sorted(values)))))
    # Of a longer list in a file, class_names can still choose some.
    if max(ids) > VOID and not (listed and listed.path != _GIVEN and _fits(ids, listed)):
        found = f"The masks in {where} hold {len(values)} values up to {max(ids)}"
        if len(values) <= _MOST_CLASSES and not listed:
            raise LayoutError(
                f"{found}, so they seem to number objects or give depths. If the values are "
                "classes, pass task='semantic_segmentation'."
            )
        raise LayoutError(
            f"{found}, but a stored mask holds at most {_MOST_CLASSES} classes. If they are "
            "classes, name each id in a classes.txt, and choose some with class_names. If they "
            "number objects or give depths, give masks with one value for each class."
        )
    count = max(max(ids) + 1, len(listed.names) if listed else 0)
    usual = ["background", "foreground"] if count == 2 else list(map(str, range(count)))
    return Legend("ids", _named(list(range(count)), listed, where, usual))


def _has_faint_edges(seen: Sequence[_Seen], values: set[int]) -> bool:
    """Many levels, on next to no pixels between black and white."""
    total = sum(sum(one.areas.values()) for one in seen)
    white, black = (sum(one.areas.get(level, 0) for one in seen) for level in (255, 0))
    return len(values) > 2 * _MOST_LEVELS and bool(white) and white + black > 0.99 * total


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
        raise LayoutError(
            f"{listed.path} names {len(listed.names)} classes, but the masks in {where} need "
            f"{len(values)}, for the values {some(values, 8)}. Give one name for each, in order."
        )
    return dict(zip(values, names, strict=True))


def _named_colours(colours: list[int], listed: ClassList | None, where: str) -> dict[int, str]:
    if listed and listed.colours:
        return dict(zip(listed.colours, listed.names, strict=True))
    if len(colours) > _MOST_COLOURS:
        raise LayoutError(
            f"The masks in {where} hold over {_MOST_COLOURS} colours, so their edges are blended "
            "or they number objects. Save them with one flat colour for each class."
        )
    usual = [f"#{colour:06x}" if colour else "background" for colour in colours]
    # A plain list does not say which colour is which; class_names is given knowing their order.
    is_given = listed is not None and listed.path == _GIVEN
    return _named(colours, listed if is_given else None, where, usual)
