"""TensorFlow Object Detection CSV: a header, then one row for each box."""

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree
from tfds_roboflow.formats import common
from tfds_roboflow.formats.collector import Collector
from tfds_roboflow.formats.common import Match

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = ("filename", "class", *_SIDES)
_SYNONYMS = {"label": "class", "classname": "class", "image": "filename", "file": "filename"}


def _keys(cells: list[str]) -> list[str]:
    return [_SYNONYMS.get(key, key) for key in map(text.column_key, cells)]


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
    return Scan(collector.samples(), "detection", "tfcsv")
