"""TensorFlow Object Detection CSV: a header, then one row for each box."""

import posixpath
from dataclasses import replace

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.layouts.protocol import Match, Rank
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Sample, Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree

SIDES = ("xmin", "ymin", "xmax", "ymax")
ONLY_CLASS = "object"
_WHOLE = 1.01
_CLASS_TITLES = [title for title in vocabulary.LABEL_COLUMNS if title not in ("y", "target")]
_FILE_TITLES = ["image", "file", *sorted(vocabulary.FILE_COLUMNS - {"id", "name"}), "id"]
_SYNONYMS = {
    **dict.fromkeys(["label", "classname", "labelname", "category", *_CLASS_TITLES], "class"),
    **dict.fromkeys(_FILE_TITLES, "filename"),
}
_CORNERS = dict(zip(("x1", "y1", "x2", "y2"), SIDES, strict=True))
_HEADER = "filename, class, xmin, ymin, xmax, ymax"


def standard_keys(cells: list[str]) -> list[str]:
    keys = list(map(text.column_key, cells))
    # With a third point, the first two are no corners of a box.
    synonyms = _SYNONYMS if "x3" in keys else _SYNONYMS | _CORNERS
    for synonym, key in synonyms.items():
        if key not in keys and synonym in keys:
            keys[keys.index(synonym)] = key
    return keys


def is_header(cells: list[str]) -> bool:
    return {"filename", "class", *SIDES} <= set(standard_keys(cells))


def possible_classes(cells: list[str]) -> list[str]:
    """The titles of the columns that could hold the classes, though none is called so."""
    taken = {"filename", *SIDES, *vocabulary.SPLIT_COLUMNS}
    return [
        title
        for title, key in zip(cells, standard_keys(cells), strict=True)
        if key not in taken and (key == "name" or not vocabulary.HOUSEKEEPING_COLUMN.fullmatch(key))
    ]


def _is_header_without_class(cells: list[str]) -> bool:
    return {"filename", *SIDES} <= set(standard_keys(cells)) and not possible_classes(cells)


def detect(tree: Tree) -> Match:
    if found := common.tables_with(tree, is_header):
        return common.with_pictures(tree, found)
    if tree.pictures and (found := common.tables_with(tree, _is_header_without_class)):
        # Beside several folders, those may hold the classes, which these boxes would lose.
        folders = {posixpath.basename(posixpath.dirname(path)) for path in tree.pictures}
        is_telling = sum(not names.split_named(folder) for folder in folders) < 2
        return Match(found, Rank.INCOMPLETE_ANNOTATIONS if is_telling else Rank.POSSIBLE_LEFTOVERS)
    return common.match(tree.with_name("_annotations.csv"), f"a header with {_HEADER}")


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    paths = {
        *common.required(tree, detect(tree), "TensorFlow CSV"),
        *tree.with_name("_annotations.csv"),
    }
    for path in sorted(paths):
        header, rows = common.read_table(
            tree, path, lambda cells: is_header(cells) or _is_header_without_class(cells), _HEADER
        )
        keys = standard_keys(header)
        if "class" not in keys:
            tree.ledger.note(f"{path} gives its boxes no class, so all are called {ONLY_CLASS!r}.")
        for line, cells in rows:
            sample = None
            row = dict(zip(keys, cells, strict=False))
            with tree.ledger.guard(path, line):
                sample = collector.named(path, row.get("filename", ""))
                sample.declared_size = common.declared_size(row.get("height"), row.get("width"))
            if sample and any(row.get(key) for key in ("class", *SIDES)):
                with tree.ledger.guard(path, line, losing="object"):
                    if len(cells) > len(keys):
                        raise Fault(f"it has {len(cells)} cells, but the header has {len(keys)}")
                    box = common.box_of([row.get(side, "") for side in SIDES])
                    label = common.class_called(
                        row.get("class", "") if "class" in keys else ONLY_CLASS
                    )
                    sample.objects.append(Annotation(label, Place(path, line), box))
        collector.add_unlisted(path)
    samples = collector.samples()
    if codes := {
        o.label for sample in samples for o in sample.objects if o.label.startswith("/m/")
    }:
        raise LayoutError(
            f"{some(sorted(paths), 2)} is from Open Images, whose classes are codes such as "
            f"{min(codes)}. That layout is not read."
        )
    # A competition's test pictures have no table, and wait for predictions.
    annotated = {sample.split for sample in samples}
    for path in tree.pictures if annotated - {None} else ():
        if (split := names.split_of_folder(path)) and split not in annotated:
            collector.at(path)
            tree.ledger.warn(
                f"No table has boxes for {split}, so its pictures have no objects. Do not "
                "score on it."
            )
    return Scan(with_fractions(tree, collector.samples()), "detection", "tfcsv")


def with_fractions(tree: Tree, samples: list[Sample]) -> list[Sample]:
    """Boxes that all lie within the first pixel are fractions of the picture."""
    if not 0 < max((max(o.xyxy) for s in samples for o in s.objects), default=0) <= _WHOLE:
        return samples
    tree.ledger.note("No box passes 1, so boxes were read as fractions of their pictures.")
    return [
        replace(s, objects=tuple(replace(o, relative=True) for o in s.objects)) for s in samples
    ]
