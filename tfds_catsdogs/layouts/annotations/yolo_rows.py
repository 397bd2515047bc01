"""The text file beside each image that YOLO and Darknet share."""

import collections
import posixpath
import re
import urllib.parse
from collections.abc import Callable, Sequence

import numpy as np

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.model.samples import Annotation, Place, Sample, from_centre, hull
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree

MOST_CLASSES = 100_000
_ROW = re.compile(r"\s*\d+(\.0*)?([ \t]+-?[\d.,]+(e-?\d+)?){4,}\s*$", re.I | re.M)


def class_files(tree: Tree) -> list[str]:
    return (
        tree.with_name("_darknet.labels")
        or tree.with_suffix(".names")
        or tree.with_name("classes.txt")
    )


def label_files(tree: Tree) -> dict[str, list[str]]:
    """The images of each text file that is named like some."""
    texts = tree.with_suffix(".txt")
    pictures = common.pair_up(tree.pictures, vocabulary.YOLO_FOLDERS) if texts else {}
    found = {
        path: pictures.get(common.pairing_key(path, vocabulary.YOLO_FOLDERS)) for path in texts
    }
    # Tools on the web percent-encode the names on one side. An exact pair goes first.
    taken = {picture for paired in found.values() for picture in paired or ()}
    left = collections.defaultdict(list)
    for picture in tree.pictures if not all(found.values()) else ():
        if picture not in taken:
            left[_decoded_key(picture)].append(picture)
    found = {path: paired or left.get(_decoded_key(path)) for path, paired in found.items()}
    return {path: paired for path, paired in found.items() if paired}


def _decoded_key(path: str) -> str:
    return common.pairing_key(urllib.parse.unquote(path), vocabulary.YOLO_FOLDERS)


def hold_rows(tree: Tree, paths: Sequence[str], *, relative: bool = False) -> bool:
    """Tells boxes from the captions that also lie beside images; `relative`, from pixels."""
    filled = [path for path in paths if tree.files[path].size][:50]
    rows = [found[0] for path in filled if (found := _ROW.match(text.glance(tree, path, 4096)))]
    if not relative:
        return bool(rows)
    fitting = [
        r for r in rows if all(text.is_number(c) and text.number(c) <= 1.1 for c in r.split()[1:5])
    ]
    return len(fitting) * 2 > len(filled)


def _ids_in(content: str) -> set[int]:
    return set(map(int, re.findall(r"^[ \t]*([0-9]{1,9})(?:\.0*)?[\s,;]", content, re.M)))


def class_count(tree: Tree) -> int:
    ids = {n for path in label_files(tree) for n in _ids_in(text.glance(tree, path, 1 << 24))}
    return max((n + 1 for n in ids if n < MOST_CLASSES), default=1)


def in_labels_folder(path: str) -> bool:
    return "labels" in path.lower().split("/")[:-1]


def read_samples(
    tree: Tree,
    classes_for: Callable[[str], Sequence[str]],
    keypoint_shape: tuple[int, int] | None = None,
) -> list[Sample]:
    collector = Collector(tree)
    paired = label_files(tree)
    folders = {posixpath.dirname(picture) for pictures in paired.values() for picture in pictures}
    homes = tuple({found[0] for f in folders if (found := re.match(r"(.*/)?images/", f"{f}/"))})
    unpaired = {
        picture
        for picture in tree.pictures
        if posixpath.dirname(picture) in folders
        or picture.startswith(homes)
        or vocabulary.BACKGROUND_FOLDER.search(picture)
        or (homes and names.split_of_folder(picture) and "/images/" in picture)
    }
    ids: set[int] = set()
    for path, pictures in paired.items():
        unpaired.difference_update(pictures)
        class_names = classes_for(path)
        content = None
        with tree.ledger.guard(path, losing="image"):
            if len(pictures) > 1:
                raise Fault(f"it could belong to {' or '.join(pictures)}")
            content = text.read_text(tree, path)
        if content is None:
            for picture in pictures:
                collector.discard(picture, f"its labels in {path} are unusable")
            continue
        sample = collector.at(pictures[0])
        ids |= _ids_in(content)
        for line, row in text.lines(content):
            if not row.startswith("#"):
                with tree.ledger.guard(path, line, losing="object"):
                    sample.objects.append(
                        _annotation(tree, row, Place(path, line), class_names, keypoint_shape)
                    )
    count = len(classes_for(next(iter(paired), "")))
    if min(ids, default=0) > 0 and max(ids) == count:
        raise LayoutError(
            f"The class ids in {some(paired, 1)} run from {min(ids)} to {count}, and there are "
            f"{count} names. They seem to count from 1, where YOLO counts from 0, so every name "
            "would be shifted. Subtract 1 from each id, or put a spare name first in the list."
        )
    for picture in unpaired:
        collector.at(picture)
    if unpaired:
        tree.ledger.note(
            f"Kept {counted(len(unpaired), 'image')} without a label file, as background."
        )
    labelled = {(names.split_of_folder(path), names.stem(path)) for path in paired}
    label_folders = set(map(posixpath.dirname, paired))
    for path in tree.with_suffix(".txt"):
        if path in paired or path in tree.ledger.read or not hold_rows(tree, [path]):
            continue
        is_spare = (names.split_of_folder(path), names.stem(path)) in labelled
        if is_spare and (folder := posixpath.dirname(path)) not in label_folders:
            tree.ledger.ignore(path, "another folder has the labels of its image")
            tree.ledger.note(
                f"The label files in {folder} were not used, since their images have others."
            )
        else:
            tree.ledger.lose_picture(
                path, f"its image {names.stem(path)!r} is missing from the source"
            )
    return collector.samples()


def _annotation(
    tree: Tree,
    row: str,
    place: Place,
    class_names: Sequence[str],
    keypoint_shape: tuple[int, int] | None,
) -> Annotation:
    # With spaces between the values, a comma inside one is a decimal mark.
    first, *cells = re.split(r"[,;]?\s+|;" if re.search(r"[\s;]", row) else ",", row.rstrip(",;"))
    label, points = common.class_at(class_names, first), None
    if len(cells) == 5 and not keypoint_shape and 0 <= text.number(cells[4]) <= 1:
        tree.ledger.note("Rows end in a confidence, as a model's output does. It is not stored.")
        cells = cells[:4]
    if keypoint_shape and len(cells) == 4 + keypoint_shape[0] * keypoint_shape[1]:
        points = common.points_of(cells[4:], keypoint_shape[1])
        if keypoint_shape[1] == 2:
            points = np.column_stack([points, 2 * (points >= 0).all(axis=1)])
        cells = cells[:4]
    if len(cells) == 4:
        box = from_centre(*common.box_of(cells))
        return Annotation(label, place, box, relative=True, keypoints=points)
    if not keypoint_shape and len(cells) >= 6 and len(cells) % 2 == 0:
        ring = common.points_of(cells)
        return Annotation(label, place, hull(ring), relative=True, polygons=(ring,))
    kind = f"a pose of kpt_shape {list(keypoint_shape)}" if keypoint_shape else "a polygon"
    raise Fault(f"{len(cells)} values after the class id make neither a box nor {kind}")
