"""Recognises files that speak of the images, but that no layout reads."""

import collections
import itertools
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.folders.reader import class_folders
from tfds_catsdogs.layouts.protocol import NO_MATCH, Match, Rank
from tfds_catsdogs.layouts.tables import workbooks
from tfds_catsdogs.layouts.tables.finding import MANY, is_paperwork, table_paths
from tfds_catsdogs.source import text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

_DOCUMENT_BYTES = 32 << 20
_MOST_DOCUMENTS = 200
_FEWEST_ROWS = 8
_SAMPLED_FILES = 5
_FOUR_NUMBERS = re.compile(r"(?<![\w.-])(-?\d+(\.\d+)?[ \t,]+){3}-?\d")
_PICTURE_PATH = re.compile(
    r"([^/\\\s,;]{1,255})[/\\][^/\\\s,;]{1,255}\.(?:jpe?g|png|bmp|tiff?)\b", re.I
)
_SPLIT_LIST = re.compile("train|val|test", re.I)
_KINDS = {
    r"^(imagesource|gsd):|^([\d.]+\s+){8}[^\d\s]\S*": "DOTA's oriented boxes",
    r"^\w+([ \t]+-?[\d.]+){14}": "KITTI's labels",
    r'"segments_info"': "panoptic COCO",
    r'"caption"': "captions",
    r'"imgHeight"': "Cityscapes polygons",
    r'"category_id"': "COCO",
    r"^MATLAB": "MATLAB data",
}


def _appearance(tree: Tree, path: str) -> str:
    start = text.glance(tree, path)
    return next(
        (kind for mark, kind in _KINDS.items() if re.search(mark, start, re.M)), "annotations"
    )


def _not_read(paths: list[str], what: str, kind: str) -> Match:
    return Match(
        paths, Rank.UNREAD_ANNOTATIONS, f"{what} seem to be {kind}, in a layout that is not read."
    )


def detect(evidence: Evidence) -> Match:
    tree, index, class_names = evidence.tree, evidence.index, evidence.config.class_names
    if not index.paths:
        return NO_MATCH
    tables = [table.path for table in evidence.tables]
    found = [_documents(tree, index, tables), _workbooks(evidence)]
    if evidence.has_class_folders:
        found += [_unmatched_lists(tree, index, tables), _boxes_beside_classes(tree, index.paths)]
    else:
        found.append(_sidecars(tree, index.paths))
        is_named = any(part.has_named_files for part in evidence.parts)
        if not (class_names or is_named) and len(class_folders(evidence.parts, None)) == 1:
            found.append(_long_tables(tree, index, tables))
    return next(itertools.chain(*found, _other_text(tree, tables)), NO_MATCH)


def detect_export(evidence: Evidence) -> Match:
    """For a builder without its format, which would take its `images` folder for a class."""
    tree = evidence.tree
    markers = tree.with_name(*vocabulary.EXPORT_FILES)
    if any("labels" in path.split("/") for path in tree.with_suffix(".txt")):
        markers += tree.with_name("data.yaml")
    if tree.with_suffix("_mask.png"):
        markers += tree.with_name("_classes.csv")
    if not markers or not tree.pictures:
        return NO_MATCH
    return Match(
        markers,
        Rank.EXPORT_FILES,
        f"{tree.title} is an annotated export ({markers[0]}), not class folders. Read it with "
        "roboflow_local or prepare().",
    )


def _workbooks(evidence: Evidence) -> Iterator[Match]:
    """Nobody can tell whether one that does not open names the images."""
    tree = evidence.tree
    for path in tree.with_suffix(".xls", ".ods", ".xlsx"):
        if is_paperwork(path) or (names.suffix(path) == ".xlsx" and workbooks.sheets(tree, path)):
            continue
        cause = f"The workbook {path} cannot be read. If it holds labels, save it as .xlsx or CSV."
        if not evidence.has_other_labels:
            yield Match([path], Rank.UNREAD_ANNOTATIONS, cause)
        tree.ledger.warn(cause)


def _other_text(tree: Tree, tables: Collection[str]) -> Iterator[Match]:
    """It only helps to explain a source in which nothing else is found."""
    paths = tree.with_suffix(".csv", ".tsv", ".txt", ".json", ".xlsx", ".mat", ".parquet")
    if unused := [path for path in paths if path not in tables and not is_paperwork(path)]:
        cause = f"No row that names an image beside a label was read from {some(unused)}."
        yield Match(unused, Rank.TRACE, cause)


def _documents(tree: Tree, index: PictureIndex, tables: Collection[str]) -> Iterator[Match]:
    """JSON, XML or YAML that names many of the images."""
    used = {posixpath.splitext(path)[0] for path in tables}
    paths = [
        path
        for path in tree.with_suffix(".json", ".xml", ".yaml", ".yml")
        if path not in tree.sidecars
        and posixpath.splitext(path)[0] not in used
        and not is_paperwork(path)
    ]
    for path in sorted(paths, key=lambda path: -tree.files[path].size)[:_MOST_DOCUMENTS]:
        content = text.glance(tree, path, _DOCUMENT_BYTES)
        if re.search(r"""["']?(train|val|test)\w*["']?\s*:\s*(\[|\n\s*-)""", content[:1000]):
            continue  # It lists the splits.
        words = set(re.findall(r"""[^"'<>\n]{0,250}[^"'<>\s\d][^"'<>\n]{0,50}(?=["'<])""", content))
        named = {found[0] for word in words if len(found := index.candidates(word)) == 1}
        if len(named) >= max(2, MANY * len(index.paths)):
            what = f"{path} names {counted(len(named), 'image')}. Its entries"
            yield _not_read([path], what, _appearance(tree, path))


def _sidecars(tree: Tree, pictures: Sequence[str]) -> Iterator[Match]:
    """A file for each image."""
    kinds = collections.defaultdict(list)
    for path in sorted(tree.sidecars - tree.ledger.read):
        suffix = names.suffix(path)
        if suffix not in vocabulary.HARMLESS_SIDECARS and suffix not in images.RAW_SUFFIXES:
            kinds[suffix].append(path)
    paths = max(kinds.values(), key=len, default=[])
    if len(paths) >= max(2, MANY * len(pictures)):
        what = f"{counted(len(paths), 'file')} are named like the images, such as {paths[0]}. They"
        yield _not_read(paths, what, _appearance(tree, paths[0]))


def _boxes_beside_classes(tree: Tree, pictures: Sequence[str]) -> Iterator[Match]:
    """Datasets of classes often have boxes too, so these are no cause to refuse."""
    for match in _sidecars(tree, pictures):
        sampled = match.explains[:: len(match.explains) // _SAMPLED_FILES + 1]
        if all(_FOUR_NUMBERS.search(text.glance(tree, path, 4096)) for path in sampled):
            tree.ledger.warn(
                f"{match.lacks} The folders were taken as the classes. If those files hold the "
                "labels, state them as rows; if not, labels='folders' ends this warning."
            )
            yield match._replace(rank=Rank.TRACE)


def _unread_lines(tree: Tree, tables: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    paths = [path for path in table_paths(tree) if path not in tables]
    for path in sorted(paths, key=lambda path: -tree.files[path].size)[:_MOST_DOCUMENTS]:
        if names.suffix(path) != ".json":
            yield path, [line for _, line in text.lines(text.glance(tree, path, _DOCUMENT_BYTES))]


def _unmatched_lists(tree: Tree, index: PictureIndex, tables: Collection[str]) -> Iterator[Match]:
    """A split's list that names this source's folders, but none of the images in them."""
    folders = {posixpath.basename(posixpath.dirname(path)) for path in index.paths}
    for path, lines in _unread_lines(tree, tables):
        named = [found for line in lines if (found := _PICTURE_PATH.search(line))]
        here = [found[0] for found in named if found[1] in folders]
        if len(here) >= max(2, MANY / 5 * len(index.paths)) and _SPLIT_LIST.search(
            names.stem(path)
        ):
            yield Match(
                [path],
                Rank.UNREAD_ANNOTATIONS,
                f"{path} seems to list a split, but its images, such as {here[0]}, are not in "
                "the source under those names. Correct it.",
            )


def _long_tables(tree: Tree, index: PictureIndex, tables: Collection[str]) -> Iterator[Match]:
    """Beside a single class, rows of numbers for many images are probably its real targets."""
    for path, lines in _unread_lines(tree, tables):
        rows = [line for line in lines if re.search(r"(^|[\s,;])-?[\d.]+($|[\s,;])", line)]
        if len(rows) >= max(_FEWEST_ROWS, MANY * len(index.paths), 0.9 * len(lines)):
            what = f"{path} has {len(rows):,} rows, and all images lie in one class. The rows"
            yield _not_read([path], what, "annotations")
