"""The VGG Image Annotator, versions 1 and 2: its projects, and its exports as JSON or CSV."""

import collections
import dataclasses
import functools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.annotations import common, shapes
from tfds_catsdogs.layouts.annotations.shapes import Drawings, Drawn, Shape
from tfds_catsdogs.layouts.protocol import Match, Rank
from tfds_catsdogs.layouts.tables.finding import MANY
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Place, Scan
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import field, text_field
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

_KEYS = re.compile(
    r'"(_via_settings|_via_img_metadata|shape_attributes|file_attributes|base64_img_data)"\s*:'
)
_LONG_GLANCE = 64 << 20
_Attributes = dict[str, list[str]]
"""The values of each attribute that is filled in. Checkboxes may give several."""


class _Region(NamedTuple):
    place: Place
    shape: object
    attributes: _Attributes


class _Entry(NamedTuple):
    """What one file says of one image."""

    path: str
    picture: str
    attributes: _Attributes
    regions: list[_Region]


def detect(tree: Tree) -> Match:
    starts = {path: text.glance(tree, path) for path in tree.with_suffix(".json")}
    found = [path for path, start in starts.items() if _KEYS.search(start)]
    newer = [path for path, start in starts.items() if '"vid_list"' in start]
    found += common.tables_with(tree, _is_header)
    if not found or not tree.pictures:
        lacks = "the images" if found else "the layout of VIA 1 or 2 (VIA 3 is not read)"
        return common.match(found or newer, lacks, is_telling=False)
    # A few annotated images among many are leftovers in class folders.
    index, named = PictureIndex(tree.pictures), set[str]()
    for path in found:
        words = re.findall(
            r'(?:^|"filename"\s*:\s*)"?([^",\n]+)', text.glance(tree, path, _LONG_GLANCE), re.M
        )
        named.update(filter(index.candidates, words))
    return Match(
        found, Rank.LONE_ANNOTATIONS if len(named) >= MANY * len(index.paths) else Rank.TRACE
    )


def _is_header(cells: list[str]) -> bool:
    return {"filename", "regionshapeattributes"} <= set(map(text.column_key, cells))


def read(tree: Tree, config: BuildConfig) -> Scan:
    paths = common.required(tree, detect(tree), "VIA")
    drawings = Drawings(tree, config)
    entries: list[_Entry] = []
    titles: dict[tuple[str, str], str] = {}
    for path in paths:
        is_table = names.suffix(path) == ".csv"
        entries += _table_entries(tree, path) if is_table else _json_entries(tree, path, titles)
    regions = [region.attributes for entry in entries for region in entry.regions]
    described = regions or [entry.attributes for entry in entries]
    keys = _class_attributes(tree, paths[0], described, titles, config)
    if regions and not keys:
        tree.ledger.note("No attribute gives the regions a class, so all are called 'object'.")

    def classes(attributes: _Attributes) -> list[str]:
        if len(keys) > 1:
            return [key for key in keys if key in attributes]
        return [titles.get((key, v), v) for key in keys for v in attributes.get(key, ())]

    annotated: dict[str, _Entry] = {}
    for entry in entries:
        with tree.ledger.guard(entry.path, losing="image", about=entry.picture):
            draft = drawings.collector.named(entry.path, entry.picture)
            if not regions:
                draft.labels = draft.labels or tuple(classes(entry.attributes))
            if not entry.regions:
                continue
            # People keep a project beside its exports.
            first = annotated.setdefault(draft.name, entry)
            if first is entry:
                listed = [(r, classes(r.attributes) if keys else ["object"]) for r in entry.regions]
                drawings.add(draft, [_drawn(region, labels) for region, labels in listed])
            elif [r[1:] for r in first.regions] != [r[1:] for r in entry.regions]:
                cause = f"{first.path} gives {entry.picture} other regions (keep the newer file)"
                drawings.collector.lose_to_unread_object(draft.name, Place(entry.path), cause)
    return dataclasses.replace(drawings.scan("via"), labels_from=some(paths, 2))


def _json_entries(tree: Tree, path: str, titles: dict[tuple[str, str], str]) -> Iterator[_Entry]:
    """`titles` collects the words that a project has for its numbered options."""
    document = documents.read_json(tree, path)
    if isinstance(document, dict) and "_via_img_metadata" in document:
        with tree.ledger.guard(path):
            for described in field(document, "_via_attributes", dict, {}).values():
                for key in described if isinstance(described, dict) else ():
                    for value, title in field(described[key], "options", dict, {}).items():
                        if value.isdecimal() and names.class_name(str(title)):
                            titles[key, value] = names.class_name(str(title))
        document = document["_via_img_metadata"]
    for number, record in enumerate(_listed(document, path), 1):
        with tree.ledger.guard(path, losing="image", about=f"entry {number}"):
            picture = text_field(record, "filename")
            regions = [
                _Region(
                    Place(path, item=f"{picture}, region {position}"),
                    field(region, "shape_attributes"),
                    _filled(field(region, "region_attributes", default={})),
                )
                for position, region in enumerate(_listed(field(record, "regions"), path), 1)
            ]
            attributes = _filled(field(record, "file_attributes", default={}))
            yield _Entry(path, picture, attributes, regions)


def _listed(records: object, path: str) -> list[Any]:
    """Version 1 numbers its regions in a mapping, where version 2 lists them."""
    if not isinstance(records, dict | list):
        raise Fault(f"{text.brief(records)} stands where a list of VIA's should", path)
    return list(records.values() if isinstance(records, dict) else records)


def _table_entries(tree: Tree, path: str) -> list[_Entry]:
    header, rows = common.read_table(tree, path, _is_header, "region_shape_attributes")
    entries: dict[str, _Entry] = {}
    for line, cells in rows:
        row = dict(zip(map(text.column_key, header), cells, strict=False))
        picture = row.get("filename", "")
        attributes = _filled(_parsed(row.get("fileattributes", "")))
        entry = entries.setdefault(picture, _Entry(path, picture, attributes, []))
        # An image without regions has one row, whose shape is {}.
        if (shape := _parsed(row.get("regionshapeattributes", ""))) not in ({}, ""):
            attributes = _filled(_parsed(row.get("regionattributes", "")))
            entry.regions.append(_Region(Place(path, line), shape, attributes))
    return list(entries.values())


def _parsed(cell: str) -> object:
    """A cell that is no JSON stays text, and is reported with the region that needs it."""
    try:
        return json.loads(cell, strict=False)
    except (ValueError, RecursionError):
        return cell


def _filled(attributes: object) -> _Attributes:
    filled = {}
    for key, value in attributes.items() if isinstance(attributes, dict) else ():
        given = (
            [option for option in value if value[option]] if isinstance(value, dict) else [value]
        )
        values = [names.class_name(str(item)) for item in given if item is not None]
        if values := [item for item in values if item not in ("", "not_defined")]:
            filled[key] = values
    return filled


def _class_attributes(
    tree: Tree,
    path: str,
    described: Sequence[_Attributes],
    titles: dict[tuple[str, str], str],
    config: BuildConfig,
) -> list[str]:
    """The attribute whose value is the class; or several, where each class has its own."""
    values: dict[str, set[str]] = collections.defaultdict(set)
    for attributes in described:
        for key, given in attributes.items():
            values[key].update(titles.get((key, value), value) for value in given)
    # VIA's sample project fills in type=unknown.
    keys = [key for key in values if values[key] != {"unknown"}]
    tiers = [
        [key for key in keys if text.column_key(key) in words]
        for words in vocabulary.CLASS_ATTRIBUTES
    ]
    are_marks = all(len(values[key]) == 1 for key in keys) and all(len(a) < 2 for a in described)
    if len(keys) > 1 and are_marks and not any(tiers):
        tree.ledger.note(f"The attributes {some(keys)} were each read as a class.")
        return keys
    wanted = set(map(names.fold, config.class_names or ()))
    chosen = [key for key in keys if wanted and wanted <= set(map(names.fold, values[key]))]
    # One that few have is a remark.
    usual = [key for key in keys if sum(key in a for a in described) * 2 >= len(described)]
    named = ([key for key in tier if key in (chosen or keys)] for tier in tiers)
    fitting = next(filter(None, named), chosen or usual)
    if len(fitting) > 1:
        choices = "".join(f"\n  {key}: {some(sorted(values[key]))}" for key in fitting)
        raise LayoutError(
            f"{path}: it is not clear which attribute is the class. Give the values of one as "
            f"class_names=, or rename it to 'class' in VIA.{choices}",
            [{"class_names": sorted(values[key])} for key in fitting],
        )
    if others := [key for key in keys if key not in fitting]:
        tree.ledger.note(
            f"The class was not taken from the attributes {some(others)}. To take it from one, "
            "give its values as class_names=."
        )
    return fitting


def _drawn(region: _Region, labels: list[str]) -> Drawn:
    label = labels[0] if len(labels) == 1 else ""
    return Drawn(label, None, region.place, functools.partial(_shape, region.shape))


def _shape(shape: object) -> Shape:
    def numbers(*keys: str) -> list[float]:
        return [text.number(field(shape, key)) for key in keys]

    kind = text_field(shape, "name")
    if kind == "rect":
        x, y, width, height = numbers("x", "y", "width", "height")
        return Shape((x, y, x + width, y + height))
    if kind == "circle":
        return shapes.ellipse(*numbers("cx", "cy", "r", "r"))
    if kind == "ellipse":
        x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
        radians = text.number(field(shape, "theta", default=0))
        return shapes.ellipse(x, y, x_radius, y_radius, radians)
    if kind == "polygon":
        xs, ys = field(shape, "all_points_x", list), field(shape, "all_points_y", list)
        if len(xs) != len(ys):
            raise Fault("its lists of x and y differ in length")
        return shapes.polygon(common.points_of([v for xy in zip(xs, ys, strict=True) for v in xy]))
    raise shapes.unread(kind)
