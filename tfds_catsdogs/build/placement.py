"""Makes items of samples: checks their annotations, and places them on the upright picture."""

import collections
import dataclasses
import math
import posixpath
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.imaging import images
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.items import Item, PlacedObject
from tfds_catsdogs.model.samples import VOID, Annotation, Sample, Scan, Size, hull

# A box that passes the edge by no more than the larger of these was only rounded.
_ROUNDING_PIXELS = 2.0
_ROUNDING_FRACTION = 0.01
_MIRRORING = (2, 4, 5, 7)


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
    for sample, found in zip(scan.samples, facts, strict=True):
        ledger = outcomes
        if sample.name in excluded:
            outcomes.skip(sample.name, excluded[sample.name])
            if sample.mask:
                outcomes.skip(sample.mask_name, f"its picture is {excluded[sample.name]}")
            ledger = Ledger()
        try:
            item = _item(sample, found, scan, config, ledger)
        except Fault as fault:
            ledger.fault(fault.path or sample.name, fault.cause)
            if fault.path:
                ledger.skip(sample.name, f"its mask {posixpath.basename(fault.path)} is unusable")
            ledger.lost_pictures.add(sample.name)
        else:
            yield item


def _item(sample: Sample, facts: Facts, scan: Scan, config: BuildConfig, ledger: Ledger) -> Item:
    if facts.fault:
        raise Fault(facts.fault)
    turn = _annotation_turn(sample, facts, config.annotation_frame, ledger)
    objects = (
        _placed_objects(sample, facts, turn, scan.keypoint_flips, ledger) if sample.objects else ()
    )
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
    )


def turn_points(points: np.ndarray, orientation: int) -> np.ndarray:
    """Moves rows of relative x, y from the stored pixels to the upright picture."""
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
    if frame != "auto":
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
            "Some pictures have an EXIF rotation, and their annotations do not show which way up "
            f"they were drawn. They were read as drawn on the {taken} picture. Check with "
            f"`tfds-catsdogs inspect`; annotation_frame={other!r} gives the other reading."
        )
    return facts.orientation if on_stored else 1


def _placed_objects(
    sample: Sample, facts: Facts, turn: int, flips: Mapping[str, Sequence[int]], ledger: Ledger
) -> tuple[PlacedObject, ...]:
    """The sound objects, relative to the upright picture. The others go to the ledger."""
    frame = facts.size if turn == 1 else facts.stored_size
    declared = sample.declared_size
    if declared and declared != frame and any(not item.relative for item in sample.objects):
        cause = (
            f"its annotations are for {declared[1]}x{declared[0]} pixels, but it has "
            f"{frame[1]}x{frame[0]}"
        )
        if declared != frame[::-1]:
            ledger.repair(sample.name, f"{cause}; they were scaled to fit")
            frame = declared
        elif facts.orientation == 1:
            raise Fault(f"{cause}: it was turned, or width and height were swapped")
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
    left, top, right, bottom = item.xyxy
    left, top, right, bottom = left / x_unit, top / y_unit, right / x_unit, bottom / y_unit
    if not (right > left and bottom > top):
        raise Fault("has a degenerate box, without a positive width and height")
    overshoot = max(
        max(-left, right - 1) - max(_ROUNDING_FRACTION, _ROUNDING_PIXELS / width),
        max(-top, bottom - 1) - max(_ROUNDING_FRACTION, _ROUNDING_PIXELS / height),
    )
    # A tilted box around an object at the edge rightly has corners outside the picture.
    if overshoot > (1e-9 if item.corners is None else 0.5):
        shown = ", ".join(f"{value:g}" for value in item.xyxy)
        raise Fault(f"has a box ({shown}) that reaches outside the {width}x{height} picture")
    box = (max(left, 0.0), max(top, 0.0), min(right, 1.0), min(bottom, 1.0))
    if not (box[2] > box[0] and box[3] > box[1]):
        raise Fault("has a box that lies outside the picture")

    def moved(points: np.ndarray) -> np.ndarray:
        relative = points / (x_unit, y_unit)
        if np.abs(relative).max(initial=0) > 100:
            raise Fault("has points far outside the picture")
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
        corners=None if item.corners is None else moved(item.corners),
    )


def _check_mask(
    sample: Sample, facts: Facts, turn: int, known: Mapping[int, str], ledger: Ledger
) -> None:
    """Raises `Fault` for a mask that cannot be laid on its picture."""
    if facts.mask_fault:
        raise Fault(facts.mask_fault, sample.mask_name)
    allowed = {*known, VOID} if len(known) <= VOID else known
    if unknown := [value for value in facts.mask_values if value not in allowed]:
        raise Fault(f"the mask holds {unknown[:5]}, unknown to the class list", sample.mask_name)
    frame = facts.size if turn == 1 else facts.stored_size
    if facts.mask_size == frame:
        return
    cause = (
        f"the mask's size is {facts.mask_size[1]}x{facts.mask_size[0]}, but that of "
        f"{sample.name} is {frame[1]}x{frame[0]}"
    )
    if len(facts.mask_values) > 1 and not same_shape(facts.mask_size, frame):
        raise Fault(cause, sample.mask_name)
    ledger.stop_if_strict(sample.mask_name, cause)
    ledger.repair(sample.mask_name, f"{cause}; it was resized to fit")
