"""Makes items of samples: checks their annotations, and places them on the upright image."""

import collections
import dataclasses
import math
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.imaging import images
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.items import Item, PlacedObject
from tfds_catsdogs.model.samples import VOID, Annotation, Box, Sample, Scan, Size, corners_of, hull

# A box that passes the edge by no more than the larger of these was only rounded.
_ROUNDING_PIXELS = 2.0
_ROUNDING_FRACTION = 0.01
_MIRRORING = (2, 4, 5, 7)
# Among images of another size than declared, fewer than this share may just have bad boxes.
_TELLING_SHARE = 0.1
_UNLIKELY = 0.02


def with_distinct_names(scan: Scan) -> Scan:
    seen: collections.Counter[str] = collections.Counter()
    samples = []
    for sample in scan.samples:
        seen[sample.name] += 1
        if seen[sample.name] > 1:
            sample = dataclasses.replace(sample, name=f"{sample.name}#{seen[sample.name]}")
        samples.append(sample)
    return dataclasses.replace(scan, samples=samples)


def placed_items(
    scan: Scan,
    facts: Sequence[Facts],
    config: BuildConfig,
    outcomes: Ledger,
    excluded: Mapping[str, str],
) -> Iterator[Item]:
    """An item for each usable sample, even an excluded one, whose faults then do not count."""
    stale = _with_stale_sizes(scan, facts, config.annotation_frame, outcomes)
    for sample, found in zip(scan.samples, facts, strict=True):
        ledger = outcomes
        if sample.name in excluded:
            outcomes.skip(sample.name, excluded[sample.name])
            if sample.mask:
                outcomes.skip(sample.mask_name, f"its image is {excluded[sample.name]}")
            ledger = Ledger()
        try:
            item = _item(sample, found, scan, config, ledger, sample.name in stale)
        except Fault as fault:
            ledger.fault(fault.path or sample.name, fault.cause)
            if fault.path:
                ledger.skip(sample.name, f"its mask {posixpath.basename(fault.path)} is unusable")
            ledger.lost_pictures.add(sample.name)
        else:
            yield item


def _item(
    sample: Sample, facts: Facts, scan: Scan, config: BuildConfig, ledger: Ledger, is_stale: bool
) -> Item:
    if facts.fault:
        raise Fault(facts.fault)
    turn = _annotation_turn(sample, facts, config.annotation_frame, ledger)
    frame = _drawn_size(sample, facts, turn, is_stale, ledger)
    objects = _placed_objects(sample, frame, turn, scan.keypoint_flips, ledger)
    labels = sample.labels
    if sample.mask:
        _check_mask(sample, facts, turn, scan.mask_values, ledger)
        labels = tuple(dict.fromkeys(filter(None, map(scan.mask_values.get, facts.mask_values))))
    size, repairs = config.image_size or facts.size, list(facts.repairs)
    while size[0] * size[1] > images.MOST_DECODABLE_PIXELS:
        size = (-(-size[0] // 2), -(-size[1] // 2))
        repairs.append("halved in size, since TensorFlow cannot decode over 178 megapixels")
    if repairs:
        ledger.repair(sample.name, "; ".join(repairs))
    return Item(
        sample.name,
        sample.picture,
        facts,
        size,
        sample.split,
        labels,
        objects,
        sample.mask,
        turn,
        numbers=sample.numbers,
        is_model_labelled=sample.is_model_labelled,
    )


def turn_points(points: np.ndarray, orientation: int) -> np.ndarray:
    """Moves rows of relative x, y from the stored pixels to the upright image."""
    x, y = points.T
    if orientation >= 5:
        x, y = y, x
    x = 1 - x if orientation in (2, 3, 6, 7) else x
    y = 1 - y if orientation in (3, 4, 7, 8) else y
    return np.stack([x, y], axis=1)


def same_shape(first: Size, second: Size) -> bool:
    return math.isclose(first[0] * second[1], first[1] * second[0], rel_tol=0.02)


def _annotation_turn(sample: Sample, facts: Facts, frame: str, ledger: Ledger) -> int:
    """The EXIF orientation that the annotations still need: 1 if they were drawn upright."""
    if facts.orientation == 1 or not (sample.objects or sample.mask):
        return 1
    if frame in ("stored", "upright"):
        return facts.orientation if frame == "stored" else 1
    declared = facts.mask_size if sample.mask else sample.declared_size

    def fits(size: Size) -> bool:
        if declared:
            return same_shape(declared, size)
        pixel_boxes = [item.xyxy for item in sample.objects if not item.relative]
        slack = _ROUNDING_PIXELS
        return all(box[2] <= size[1] + slack and box[3] <= size[0] + slack for box in pixel_boxes)

    on_stored = fits(facts.stored_size)
    if on_stored == fits(facts.size):
        on_stored = sample.drawn_on_stored_pixels
        taken, other = ("stored", "upright") if on_stored else ("upright", "stored")
        ledger.note(
            "Some images have an EXIF rotation, and their annotations do not show which way up "
            f"they were drawn. They were read as drawn on the {taken} image. Check with "
            f"`tfds-catsdogs inspect`; annotation_frame={other!r} reads them the other way."
        )
    return facts.orientation if on_stored else 1


class _Resized(NamedTuple):
    """A sample whose image is not of the size that its annotations declare."""

    sample: Sample
    declared: Size
    actual: Size

    def only_fit(self) -> str:
        """The one size on which its objects can lie, if there is just one."""
        sizes = {"declared": self.declared, "actual": self.actual}
        objects = [item for item in self.sample.objects if not item.relative]
        fitting = [name for name in sizes if all(_fits(item, sizes[name]) for item in objects)]
        return fitting[0] if len(fitting) == 1 else ""


def _fits(item: Annotation, size: Size) -> bool:
    if item.run_lengths and item.run_lengths.size != size:
        return False
    left, top, right, bottom = item.xyxy
    if item.may_pass_edge or item.corners is not None:
        right, bottom = (left + right) / 2, (top + bottom) / 2
    return right <= size[1] + _rounding(size[1]) and bottom <= size[0] + _rounding(size[0])


def _rounding(side: int) -> float:
    return max(_ROUNDING_PIXELS, _ROUNDING_FRACTION * side)


def _declares_another_size(sample: Sample, actual: Size) -> bool:
    has_pixels = any(not item.relative for item in sample.objects)
    return has_pixels and sample.declared_size not in (None, actual)


def _with_stale_sizes(scan: Scan, facts: Sequence[Facts], frame: str, ledger: Ledger) -> set[str]:
    """The samples whose objects lie on the image as it is, whatever size they declare.

    A script may have resized the images alone, or the boxes too. It did the same to a whole
    source, so the samples that show which it was speak for those that do not.
    """
    if frame in ("declared", "actual"):
        return {sample.name for sample in scan.samples if frame == "actual"}
    by_source = collections.defaultdict(list)
    for sample, found in zip(scan.samples, facts, strict=True):
        if found.fault or not (declared := sample.declared_size):
            continue
        turn = _annotation_turn(sample, found, frame, Ledger())
        actual = found.size if turn == 1 else found.stored_size
        if not _declares_another_size(sample, actual) or declared == actual[::-1]:
            continue
        if any(abs(a - b) > _rounding(b) for a, b in zip(declared, actual, strict=True)):
            source = sample.name.partition("/")[0] if scan.is_merged else ""
            by_source[source].append(_Resized(sample, declared, actual))
    stale = set()
    for resized in by_source.values():
        shown = [one.only_fit() for one in resized]
        usual = _usual_size(resized, shown, ledger)
        for one, own in zip(resized, shown, strict=True):
            if (own or usual) == "actual":
                stale.add(one.sample.name)
    return stale


def _usual_size(resized: list[_Resized], shown: list[str], ledger: Ledger) -> str:
    """On which size the boxes lie that fit both. Warns unless the others make that clear."""
    unclear = [one for one, own in zip(resized, shown, strict=True) if not own]
    if not unclear:
        return "declared"
    usual, other = sorted(("declared", "actual"), key=shown.count, reverse=True)
    is_told = shown.count(usual) >= _TELLING_SHARE * len(shown)
    is_clear = is_told and shown.count(other) <= _TELLING_SHARE * shown.count(usual)
    if not is_told:
        usual, other = (
            ("actual", "declared") if _keep_to_actual(unclear) else ("declared", "actual")
        )
    first = unclear[0]
    (ledger.note if is_clear else ledger.warn)(
        f"The annotations of {counted(len(resized), 'image')} declare the wrong size, "
        f"such as {_size_text(first.declared)} for {first.sample.name}, which has "
        f"{_size_text(first.actual)}. Boxes that fit both were read as drawn on the {usual} size. "
        f"Check with `tfds-catsdogs inspect`; annotation_frame={other!r} reads them the other way."
    )
    return usual


def _keep_to_actual(resized: list[_Resized]) -> bool:
    """Whether, on the declared size, the boxes would crowd the top left beyond chance."""
    # The same box on many images, as from a fixed camera, is one observation.
    rows = {
        (*item.xyxy, *one.declared, *one.actual) for one in resized for item in one.sample.objects
    }
    first, last, declared, actual = np.split(np.array(sorted(rows)), 4, axis=1)
    chance = np.minimum(actual / declared, 1).prod()
    centres = ((first + last) / 2)[:, ::-1]
    off_centre = [np.abs((centres / size).mean(axis=0) - 0.5).sum() for size in (actual, declared)]
    return bool(chance < _UNLIKELY and off_centre[0] < off_centre[1])


def _size_text(size: Size) -> str:
    return f"{size[1]}x{size[0]}"


def _drawn_size(sample: Sample, facts: Facts, turn: int, is_stale: bool, ledger: Ledger) -> Size:
    """The size of the image in the annotations' pixels."""
    actual, declared = facts.size if turn == 1 else facts.stored_size, sample.declared_size
    if not declared or not _declares_another_size(sample, actual):
        return actual
    cause = (
        f"its annotations are for {_size_text(declared)} pixels, but it has {_size_text(actual)}"
    )
    if is_stale:
        ledger.repair(sample.name, f"{cause}; that size is stale, so they were not scaled")
        return actual
    if declared != actual[::-1]:
        ledger.repair(sample.name, f"{cause}; they were scaled to fit")
        return declared
    if facts.orientation == 1:
        raise Fault(
            f"{cause}: it was turned, or width and height were swapped "
            "(if swapped, annotation_frame='actual' reads it)"
        )
    return actual


def _placed_objects(
    sample: Sample, frame: Size, turn: int, flips: Mapping[str, Sequence[int]], ledger: Ledger
) -> tuple[PlacedObject, ...]:
    """The sound objects, relative to the upright image. The others go to the ledger."""
    placed: list[PlacedObject] = []
    for item in sample.objects:
        try:
            placed.append(_place(item, frame, turn, flips.get(item.label, ())))
        except Fault as fault:
            where = f"{item.place.item}: " if item.place.item else ""
            cause = f"{where}the {item.label!r} object on {sample.name} {fault.cause}"
            ledger.fault(item.place.path, cause, item.place.line)
            ledger.lost_objects += 1
    return tuple(placed)


def _place(item: Annotation, frame: Size, turn: int, flip: Sequence[int]) -> PlacedObject:
    height, width = frame
    x_unit, y_unit = (1, 1) if item.relative else (width, height)
    left, top, right, bottom = _visible_box(item, frame) if item.may_pass_edge else item.xyxy
    left, top, right, bottom = left / x_unit, top / y_unit, right / x_unit, bottom / y_unit
    if not (right > left and bottom > top):
        raise Fault("has a degenerate box, without a positive width and height")
    overshoot = max(
        max(-left, right - 1) - max(_ROUNDING_FRACTION, _ROUNDING_PIXELS / width),
        max(-top, bottom - 1) - max(_ROUNDING_FRACTION, _ROUNDING_PIXELS / height),
    )
    # A tilted box around an object at the edge rightly has corners outside the image.
    if overshoot > (1e-9 if item.corners is None else 0.5):
        shown = ", ".join(f"{value:g}" for value in item.xyxy)
        raise Fault(f"has a box ({shown}) that reaches outside the {width}x{height} image")
    box = (max(left, 0.0), max(top, 0.0), min(right, 1.0), min(bottom, 1.0))
    if not (box[2] > box[0] and box[3] > box[1]):
        raise Fault("has a box that lies outside the image")

    def moved(points: np.ndarray) -> np.ndarray:
        relative = points / (x_unit, y_unit)
        if np.abs(relative).max(initial=0) > 100:
            raise Fault("has points far outside the image")
        return relative if turn == 1 else turn_points(relative, turn)

    keypoints = item.keypoints
    if keypoints is not None:
        keypoints = np.column_stack([moved(keypoints[:, :2]), keypoints[:, 2]])
        if turn in _MIRRORING and len(flip) == len(keypoints):
            keypoints = keypoints[list(flip)]
    return PlacedObject(
        item.label,
        relative_xyxy=box if turn == 1 else hull(turn_points(np.reshape(box, (2, 2)), turn)),
        run_lengths=item.run_lengths,
        polygons=tuple(map(moved, item.polygons)),
        keypoints=keypoints,
        flags=item.flags,
        number=item.number,
        stated_area=item.stated_area / (width * height),
        corners=None if item.corners is None else moved(item.corners),
    )


def _visible_box(item: Annotation, frame: Size) -> Box:
    """The box around what lies in the image, or the whole box if nothing does."""
    whole = corners_of(item.xyxy)
    rings = item.polygons or (whole,)
    if hull(np.concatenate(rings)) != item.xyxy:  # It also has a box of its own.
        rings = (whole,)
    inside = np.concatenate([_clipped(ring, frame) for ring in rings])
    return hull(inside) if len(inside) else item.xyxy


def _clipped(ring: np.ndarray, frame: Size) -> np.ndarray:
    """Sutherland and Hodgman's clipping, by each edge of the image in turn."""
    for axis, edge, inwards in ((0, 0, 1), (1, 0, 1), (0, frame[1], -1), (1, frame[0], -1)):
        depths = (ring[:, axis] - edge) * inwards
        if (depths >= 0).all():
            continue
        kept = []
        for at in range(len(ring)):
            before, here = depths[at - 1], depths[at]
            if before * here < 0:
                kept.append(ring[at - 1] + (ring[at] - ring[at - 1]) * before / (before - here))
            if here >= 0:
                kept.append(ring[at])
        ring = np.reshape(kept, (-1, 2))
    return ring


def _check_mask(
    sample: Sample, facts: Facts, turn: int, known: Mapping[int, str], ledger: Ledger
) -> None:
    """Raises `Fault` for a mask that cannot be laid on its image."""
    if facts.mask_fault:
        raise Fault(facts.mask_fault, sample.mask_name)
    allowed = {*known, VOID} if len(known) <= VOID else known
    if unknown := [value for value in facts.mask_values if value not in allowed]:
        raise Fault(f"the mask holds {unknown[:5]}, unknown to the class list", sample.mask_name)
    frame = facts.size if turn == 1 else facts.stored_size
    if facts.mask_size == frame:
        return
    cause = (
        f"the mask's size is {_size_text(facts.mask_size)}, but that of "
        f"{sample.name} is {_size_text(frame)}"
    )
    if len(facts.mask_values) > 1 and not same_shape(facts.mask_size, frame):
        raise Fault(cause, sample.mask_name)
    ledger.stop_if_strict(sample.mask_name, cause)
    ledger.repair(sample.mask_name, f"{cause}; it was resized to fit")
