"""Semantic masks: `<name>_mask.png` beside each image, and a table of pixel values."""

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree

_ENDING = "_mask.png"


def _is_header(cells: list[str]) -> bool:
    return len(cells) >= 2 and "pixelvalue" in map(text.column_key, cells)


def detect(tree: Tree) -> Match:
    tables, masks = common.tables_with(tree, _is_header), tree.with_suffix(_ENDING)
    if tables:
        return common.match(tables, "" if masks else f"masks named <image>{_ENDING}")
    # Without the table they are anybody's masks, which the reader of folders pairs up.
    return common.match(
        masks, "a _classes.csv with the header Pixel Value, Class", is_telling=False
    )


def _pairs(tree: Tree) -> tuple[dict[str, str], list[str]]:
    """Each image's mask, and the masks without an image."""
    masks = {names.fold(path[: -len(_ENDING)]): path for path in tree.with_suffix(_ENDING)}
    pictures = set(tree.pictures) - set(masks.values())
    keys = {
        path: names.fold(path[: len(path) - len(names.suffix(path))]) for path in sorted(pictures)
    }
    paired = {path: masks[key] for path, key in keys.items() if key in masks}
    return paired, sorted(set(masks.values()) - set(paired.values()))


def read(tree: Tree, config: BuildConfig) -> Scan:
    values: dict[int, str] = {}
    tables = common.tables_with(tree, _is_header)
    for path in common.required(tree, Match(tables), "mask class"):
        header, rows = common.read_table(tree, path, _is_header, "Pixel Value and Class")
        keys = [text.column_key(title) for title in header]
        value_column = keys.index("pixelvalue")
        name_column = keys.index("class") if "class" in keys else len(keys) - 1
        for line, cells in rows:
            try:
                if len(cells) <= max(value_column, name_column):
                    raise Fault("it is not a pixel value and a class name")
                value = text.whole_number(cells[value_column])
                # Roboflow does not quote a comma in a name.
                rest = cells[name_column:] if name_column == len(keys) - 1 else [cells[name_column]]
                name = common.class_called(", ".join(rest))
                if not 0 <= value <= 65535 or values.setdefault(value, name) != name:
                    raise Fault(f"the pixel value {value} is out of range, or has another name too")
            except Fault as fault:
                raise Fault(fault.cause, path, line) from fault
    values = dict(
        zip(sorted(values), names.class_list(values[v] for v in sorted(values)), strict=True)
    )
    paired, orphans = _pairs(tree)
    collector = Collector(tree)
    for picture, mask in paired.items():
        collector.at(picture).mask_name = mask
    for mask in orphans:
        tree.ledger.lose_picture(mask, "its image is missing from the source")
    for picture in sorted(set(tree.pictures) - {*paired, *paired.values(), *orphans}):
        tree.ledger.lose_picture(picture, f"its mask ({names.stem(picture)}{_ENDING}) is missing")
    return Scan(
        collector.samples(),
        "semantic_segmentation",
        "mask",
        list(values.values()),
        values,
        labels_from=f"the masks *{_ENDING}",
    )
