"""TensorFlow Object Detection CSV: a header, then one row for each box."""

from dataclasses import replace

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.layouts.annotations.common import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Sample, Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_WHOLE = 1.01
_COLUMNS = ("filename", "class", *_SIDES)
_SYNONYMS = {
    **dict.fromkeys(("label", "classname", "labelname", "category"), "class"),
    **dict.fromkeys(("image", "file", "imagename", "imagepath", "filepath"), "filename"),
}
_CORNERS = dict(zip(("x1", "y1", "x2", "y2"), _SIDES, strict=True))


def _keys(cells: list[str]) -> list[str]:
    keys = list(map(text.column_key, cells))
    # With a third point, the first two are no corners of a box.
    synonyms = _SYNONYMS if "x3" in keys else _SYNONYMS | _CORNERS
    for synonym, key in synonyms.items():
        if key not in keys and synonym in keys:
            keys[keys.index(synonym)] = key
    return keys


def is_header(cells: list[str]) -> bool:
    return set(_COLUMNS) <= set(_keys(cells))


def detect(tree: Tree) -> Match:
    near = tree.with_name("_annotations.csv")
    return common.match(
        tree, common.tables_with(tree, is_header), near, f"a header with {', '.join(_COLUMNS)}"
    )


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    paths = {
        *common.required(tree, detect(tree), "TensorFlow CSV"),
        *tree.with_name("_annotations.csv"),
    }
    for path in sorted(paths):
        header, rows = common.read_table(tree, path, is_header, ", ".join(_COLUMNS))
        keys = _keys(header)
        for line, cells in rows:
            sample = None
            row = dict(zip(keys, cells, strict=False))
            with tree.ledger.guard(path, line):
                sample = collector.named(path, row.get("filename", ""))
                sample.declared_size = common.declared_size(row.get("height"), row.get("width"))
            if sample and any(row.get(key) for key in _COLUMNS[1:]):
                with tree.ledger.guard(path, line, losing="object"):
                    if len(cells) > len(keys):
                        raise Fault(f"it has {len(cells)} cells, but the header has {len(keys)}")
                    box = common.box_of([row.get(side, "") for side in _SIDES])
                    label = common.class_called(row.get("class", ""))
                    sample.objects.append(Annotation(label, Place(path, line), box))
        collector.add_unlisted(path)
    return Scan(_with_fractions(tree, collector.samples()), "detection", "tfcsv")


def _with_fractions(tree: Tree, samples: list[Sample]) -> list[Sample]:
    """Boxes that all lie within the first pixel are fractions of the picture."""
    if not 0 < max((max(o.xyxy) for s in samples for o in s.objects), default=0) <= _WHOLE:
        return samples
    tree.ledger.note("No box passes 1, so boxes were read as fractions of their pictures.")
    return [
        replace(s, objects=tuple(replace(o, relative=True) for o in s.objects)) for s in samples
    ]
