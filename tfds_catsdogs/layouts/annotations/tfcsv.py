"""TensorFlow Object Detection CSV: a header, then one row for each box."""

from dataclasses import replace

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.protocol import Match, Rank
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Sample, Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree

SIDES = ("xmin", "ymin", "xmax", "ymax")
ONLY_CLASS = "object"
_WHOLE = 1.01
_USUAL_TITLES = {
    "class": ["label", "classname", "labelname", "category"],
    "filename": ["image", "file", "imagename", "imagepath", "filepath"],
}
_OTHER_TITLES = {
    "class": vocabulary.CLASS_COLUMNS,
    "filename": [*sorted(vocabulary.FILE_COLUMNS - {"id", "name"}), "id"],
}
_CORNERS = dict(zip(("x1", "y1", "x2", "y2"), SIDES, strict=True))
_HEADER = "filename, class, xmin, ymin, xmax, ymax"


def standard_keys(cells: list[str], *, only_usual: bool = False) -> list[str]:
    keys = list(map(text.column_key, cells))
    # With a third point, the first two are no corners of a box.
    synonyms = [] if "x3" in keys else list(_CORNERS.items())
    for titles in [_USUAL_TITLES] if only_usual else [_USUAL_TITLES, _OTHER_TITLES]:
        synonyms += [(title, key) for key in titles for title in titles[key]]
    for synonym, key in synonyms:
        if key not in keys and synonym in keys:
            keys[keys.index(synonym)] = key
    return keys


def is_header(cells: list[str]) -> bool:
    return {"filename", "class", *SIDES} <= set(standard_keys(cells, only_usual=True))


def possible_classes(cells: list[str]) -> list[str]:
    """The titles of the columns that could hold the classes, though none is called so."""
    taken = {"filename", *SIDES, *vocabulary.SPLIT_COLUMNS}
    return [
        title
        for title, key in zip(cells, standard_keys(cells), strict=True)
        if key not in taken and (key == "name" or not vocabulary.HOUSEKEEPING_COLUMN.fullmatch(key))
    ]


def _is_any_header(cells: list[str]) -> bool:
    keys = set(standard_keys(cells))
    return {"filename", *SIDES} <= keys and ("class" in keys or not possible_classes(cells))


def detect(tree: Tree) -> Match:
    if found := common.tables_with(tree, is_header):
        return common.with_pictures(tree, found)
    return common.match(tree.with_name("_annotations.csv"), f"a header with {_HEADER}")


def detect_other_titles(evidence: Evidence) -> Match:
    """Such boxes, and those without a class, are an extra where the images have classes."""
    found = common.tables_with(evidence.tree, _is_any_header) if evidence.tree.pictures else []
    if found and (evidence.has_class_folders or any(p.has_named_files for p in evidence.parts)):
        return Match(found, Rank.TRACE)
    return Match(found, Rank.LONE_ANNOTATIONS)


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    found = common.tables_with(tree, is_header) or common.tables_with(tree, _is_any_header)
    paths = {
        *common.required(
            tree, Match(found or tree.with_name("_annotations.csv")), "TensorFlow CSV"
        ),
        *tree.with_name("_annotations.csv"),
    }
    for path in sorted(paths):
        header, rows = common.read_table(tree, path, _is_any_header, _HEADER)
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
    # A competition's test images have no table, and wait for predictions.
    annotated = {sample.split for sample in samples}
    for path in tree.pictures if annotated - {None} else ():
        if (split := names.split_of_folder(path)) and split not in annotated:
            collector.at(path)
            tree.ledger.warn(
                f"No table has boxes for {split}, so its images have no objects. Do not "
                "score on it."
            )
    return Scan(with_fractions(tree, collector.samples()), "detection", "tfcsv")


def with_fractions(tree: Tree, samples: list[Sample]) -> list[Sample]:
    """Boxes that all lie within the first pixel are fractions of the image."""
    if not 0 < max((max(o.xyxy) for s in samples for o in s.objects), default=0) <= _WHOLE:
        return samples
    tree.ledger.note("No box passes 1, so boxes were read as fractions of their images.")
    return [
        replace(s, objects=tuple(replace(o, relative=True) for o in s.objects)) for s in samples
    ]
