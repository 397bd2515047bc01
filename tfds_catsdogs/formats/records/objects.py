"""Boxes in records of the Object Detection API."""

import math

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.formats.records import values
from tfds_catsdogs.formats.records.labels import raw_labels
from tfds_catsdogs.formats.records.streams import Features, RecordRef
from tfds_catsdogs.formats.records.survey import Survey
from tfds_catsdogs.model.samples import Annotation, Place

BOX_KEYS = [f"image/object/bbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax")]
ID_KEY = "image/object/class/label"
TEXT_KEY = "image/object/class/text"


def holds_objects(survey: Survey) -> bool:
    """ImageNet's records have boxes too, but their labels belong to the whole picture."""
    has_boxes = all(key in survey.keys for key in BOX_KEYS)
    return has_boxes and (ID_KEY in survey.keys or TEXT_KEY in survey.keys)


def objects_of(
    features: Features,
    ref: RecordRef,
    label_map: dict[int, str],
    texts: dict[int, str],
    ledger: Ledger,
) -> list[tuple[int | str, Annotation]]:
    """Each object with its id, or its text when it has no id. `texts` collects the ids' names."""
    sides = [list(values.listed(features, key)) for key in BOX_KEYS]
    ids, words = raw_labels(features, ID_KEY), raw_labels(features, TEXT_KEY)
    count = len(sides[0])
    if {len(part) for part in (*sides, ids or words)} != {count} or len(words) not in (0, count):
        raise Fault("its lists of box sides and classes differ in length")
    found = []
    for number, box in enumerate(zip(*sides, strict=True)):
        place = Place(ref.path, item=f"record {ref.number}, object {number + 1}")
        with ledger.guard(ref.path, losing="object", about=place.item):
            if not all(isinstance(side, int | float) and math.isfinite(side) for side in box):
                raise Fault("its box is not four numbers")
            label = (ids or words)[number]
            if isinstance(label, int):
                _check_class(label, str(words[number]) if words else None, label_map, texts)
            elif label_map and label not in label_map.values():
                raise Fault(f"the class {label!r} is unknown to the label map")
            in_pixels = isinstance(box[0], int)
            found.append((label, Annotation("", place, box, relative=not in_pixels)))
    return found


def _check_class(
    number: int, word: str | None, label_map: dict[int, str], texts: dict[int, str]
) -> None:
    if number < 0 or (label_map and number not in label_map):
        raise Fault(f"the class id {number} is unknown to the label map")
    if word is None:
        return
    expected = label_map.get(number) or texts.setdefault(number, word)
    # A map may spell a class differently; naming another of its classes is a shift.
    if word != expected and (not label_map or word in label_map.values()):
        raise Fault(f"the class id {number} means {expected!r}, but its text is {word!r}")
