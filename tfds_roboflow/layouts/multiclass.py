"""Multi-label CSV: a column of 0 and 1 for each class."""

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.text import Row
from tfds_catsdogs.source.tree import Tree


def _is_header(cells: list[str]) -> bool:
    return len(cells) >= 2 and "filename" in map(text.column_key, cells)


def _holds_remarks(rows: list[Row], column: int) -> bool:
    cells = {row.cells[column].lower() for row in rows if column < len(row.cells)} - {""}
    return bool(cells) and not any(text.is_number(c) or c in vocabulary.FLAG_CELLS for c in cells)


def detect(tree: Tree) -> Match:
    own = tree.with_name("_classes.csv")
    found = [path for path in common.tables_with(tree, _is_header) if path in own]
    if not found:
        return common.match(own, "a header of filename and the class names")
    return common.with_pictures(tree, own)


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    class_names: list[str] = []
    seen: dict[str, set[str]] = {}
    paths = common.required(tree, detect(tree), "multi-label CSV")
    for path in common.train_first(paths):
        header, rows = common.read_table(tree, path, _is_header, "filename and the class names")
        file_column = [text.column_key(title) for title in header].index("filename")
        columns = [n for n, title in enumerate(header) if title and n != file_column]
        for n in [n for n in columns if _holds_remarks(rows, n)]:
            tree.ledger.note(
                f"The column {header[n]!r} holds text, not 0 and 1, so it is no class."
            )
            columns.remove(n)
        spelling = {names.fold(name): name for name in class_names}
        titles = [
            title if title in class_names else spelling.get(names.fold(title), title)
            for title in names.class_list(header[n] for n in columns)
        ]
        class_names = common.merged_classes(class_names, titles)
        for line, cells in rows:
            with tree.ledger.guard(path, line, losing="image"):
                if len(cells) > len(header):
                    raise Fault(f"it has {len(cells)} cells, but the header has {len(header)}")
                if len(cells) < len(header):
                    tree.ledger.repair(path, "its last cells are empty, and were read as 0", line)
                cells = cells + [""] * (len(header) - len(cells))
                labels = tuple(
                    title for n, title in zip(columns, titles, strict=True) if text.flag(cells[n])
                )
                sample = collector.named(path, cells[file_column])
                if seen.setdefault(sample.name, set(labels)) != set(labels):
                    collector.discard(sample.name, f"{path} gives it different labels")
                    raise Fault(f"{sample.name} is listed again, with other labels")
                sample.labels = labels
    samples = collector.samples()
    single = all(len(sample.labels) == 1 for sample in samples)
    if single:
        tree.ledger.note(
            "Every image has exactly one class; task='multi_label' stores lists instead."
        )
    return Scan(
        samples,
        "classification" if single else "multi_label",
        "multiclass",
        class_names,
        labels_from=some(paths, 2),
    )
