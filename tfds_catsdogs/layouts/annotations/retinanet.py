"""RetinaNet CSV: no header; file, xmin, ymin, xmax, ymax, class."""

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts.annotations import common, tfcsv
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree


def _names_picture(cells: list[str]) -> bool:
    return names.suffix(cells[0]) in images.SUFFIXES


def _is_row(cells: list[str]) -> bool:
    return len(cells) == 6 and _names_picture(cells) and all(map(text.is_number, cells[1:5]))


def _is_box_row(cells: list[str]) -> bool:
    """Not a row of five 0-or-1 class columns."""
    return _is_row(cells) and not set(cells[1:]) <= {"0", "1"}


def detect(tree: Tree) -> Match:
    own = tree.with_name("_annotations.csv")
    with_header = common.tables_with(tree, tfcsv.is_header)
    found = [path for path in common.tables_with(tree, _is_box_row) if path not in with_header]
    if not found:
        return common.match(own, "rows of file, xmin, ymin, xmax, ymax, class")
    is_telling = bool(own) or any("annot" in path.lower() for path in found)
    return common.with_pictures(tree, found, is_telling=is_telling)


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    paths = {
        *common.required(tree, detect(tree), "RetinaNet CSV"),
        *tree.with_name("_annotations.csv"),
    }
    for path in sorted(paths):
        rows, first = text.table(text.read_text(tree, path), path, _is_row)
        if first < 0 and not all(len(row.cells) == 1 and _names_picture(row.cells) for row in rows):
            raise Fault("its rows are not file, xmin, ymin, xmax, ymax, class", path, rows[0].line)
        for number, (line, cells) in enumerate(rows):
            if number < first and not _names_picture(cells):
                continue  # A title or header.
            sample = None
            with tree.ledger.guard(path, line):
                sample = collector.named(path, cells[0])
            if sample and len(cells) > 1:
                with tree.ledger.guard(path, line, losing="object"):
                    if len(cells) != 6:
                        raise Fault(f"it has {len(cells)} cells, not 6")
                    label, box = common.class_called(cells[5]), common.box_of(cells[1:5])
                    sample.objects.append(Annotation(label, Place(path, line), box))
        collector.add_unlisted(path)
    return Scan(collector.samples(), "detection", "retinanet")
