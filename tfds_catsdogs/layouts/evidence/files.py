"""Evidence in files that speak of the pictures, and that a reading has not used."""

import collections
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts.tables.finding import is_paperwork, table_paths
from tfds_catsdogs.source import text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

MANY = 0.25
"""A file that names this share of the pictures is about them."""

_DOCUMENT_BYTES = 32 << 20
_MOST_DOCUMENTS = 200
_FEWEST_ROWS = 8
_PICTURE_PATH = re.compile(
    r"([^/\\\s,;]{1,255})[/\\][^/\\\s,;]{1,255}\.(?:jpe?g|png|bmp|tiff?)\b", re.I
)
_SPLIT_LIST = re.compile("train|val|test", re.I)
# Photo tools and downloaders leave these, and they label nothing.
_HARMLESS_SIDECARS = (
    ".xmp",
    ".aae",
    ".thm",
    ".mov",
    ".mp4",
    ".tfw",
    ".jgw",
    ".pgw",
    ".psd",
    ".bak",
)
_KINDS = {
    r"^(imagesource|gsd):|^([\d.]+\s+){8}[^\d\s]\S*": "DOTA's oriented boxes",
    r"^\w+(\s+-?[\d.]+){14}": "KITTI's labels",
    r'"segments_info"': "panoptic COCO",
    r'"caption"': "captions",
    r'"shape_attributes"': "annotations from VIA",
    r'"imgHeight"': "Cityscapes polygons",
    r'"category_id"': "COCO (try format='coco')",
    r"^MATLAB": "MATLAB data",
}


def _appearance(tree: Tree, path: str) -> str:
    start = text.glance(tree, path)
    return next(
        (kind for mark, kind in _KINDS.items() if re.search(mark, start, re.M)), "annotations"
    )


def _not_read(what: str, kind: str, labels: str) -> DatasetError:
    return DatasetError(
        f"{what} seem to be {kind}, in a layout that is not read. Convert them to COCO, YOLO or a "
        f"CSV of files and labels. To disregard them, pass labels={labels!r}."
    )


def refuse_documents(tree: Tree, index: PictureIndex, tables: Collection[str], labels: str) -> None:
    """JSON, XML or YAML that names many of the pictures."""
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
            what = f"{path} names {counted(len(named), 'picture')}. Its entries"
            raise _not_read(what, _appearance(tree, path), labels)


def refuse_sidecars(tree: Tree, pictures: Sequence[str], labels: str) -> None:
    """A file for each picture. Beside several classes such files are no evidence."""
    kinds = collections.defaultdict(list)
    for path in sorted(tree.sidecars - tree.ledger.read):
        suffix = names.suffix(path)
        if suffix not in _HARMLESS_SIDECARS and suffix not in images.RAW_SUFFIXES:
            kinds[suffix].append(path)
    paths = max(kinds.values(), key=len, default=[])
    if len(paths) >= max(2, MANY * len(pictures)):
        what = (
            f"{counted(len(paths), 'file')} are named like the pictures, such as {paths[0]}. They"
        )
        raise _not_read(what, _appearance(tree, paths[0]), labels)


def _unread_lines(tree: Tree, tables: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    paths = [path for path in table_paths(tree) if path not in tables]
    for path in sorted(paths, key=lambda path: -tree.files[path].size)[:_MOST_DOCUMENTS]:
        if names.suffix(path) != ".json":
            yield path, [line for _, line in text.lines(text.glance(tree, path, _DOCUMENT_BYTES))]


def refuse_unmatched_lists(tree: Tree, index: PictureIndex, tables: Collection[str]) -> None:
    """A split's list that names this source's folders, but none of the pictures in them."""
    folders = {posixpath.basename(posixpath.dirname(path)) for path in index.paths}
    for path, lines in _unread_lines(tree, tables):
        named = [found for line in lines if (found := _PICTURE_PATH.search(line))]
        here = [found[0] for found in named if found[1] in folders]
        if len(here) >= max(2, MANY / 5 * len(index.paths)) and _SPLIT_LIST.search(
            names.stem(path)
        ):
            raise DatasetError(
                f"{path} seems to list a split, but its pictures, such as {here[0]}, are not in "
                "the source under those names. Correct it, or pass labels='folders'."
            )


def refuse_long_tables(tree: Tree, index: PictureIndex, tables: Collection[str]) -> None:
    """Beside a single class, rows of numbers for many pictures are probably its real targets."""
    for path, lines in _unread_lines(tree, tables):
        rows = [line for line in lines if re.search(r"(^|[\s,;])-?[\d.]+($|[\s,;])", line)]
        if len(rows) >= max(_FEWEST_ROWS, MANY * len(index.paths), 0.9 * len(lines)):
            what = f"{path} has {len(rows):,} rows, and all pictures lie in one class. The rows"
            raise _not_read(what, "annotations", "folders")
