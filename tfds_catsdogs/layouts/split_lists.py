"""Keeps the splits that a source's owner wrote down: in lists, columns, settings or names.

Each kind of file gives its divisions of the images, and `weigh` ranks them. One that lacks
something is not used, and a note says so.
"""

import collections
import dataclasses
import posixpath
import re
from collections.abc import Container, Iterator

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.layouts.annotations.yolo_rows import in_labels_folder
from tfds_catsdogs.layouts.tables import columns, finding
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

_SPLIT_KEY = re.compile(r"""(^|[{,])\s*["']?(train|val|valid|validation|test)\w*["']?\s*:""", re.M)
# A held-out list that repeats this much of train was never meant as a split.
_NO_SPLIT_FROM = 0.9
_GLUED_SPLIT = re.compile("|".join(sorted(vocabulary.ENGLISH_SPLITS, key=len, reverse=True)), re.I)
_HELD_OUT_FIRST = ("test", "validation", "train")


@dataclasses.dataclass
class Division:
    """One owner's division of the images."""

    paths: list[str] = dataclasses.field(default_factory=list)
    members: dict[str, set[str]] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(set)
    )
    """By split; `trainval` is all that is not test."""
    lacks: str = ""

    def __str__(self) -> str:
        sizes = ", ".join(f"{split} {len(found):,}" for split, found in self.members.items())
        return f"{some(self.paths, 3)}: {sizes}" + (f"; {self.lacks}" if self.lacks else "")

    def repeats_of_train(self) -> list[str]:
        train = self.members.get("train") or self.members.get("trainval", set())
        return [
            split
            for split in ("validation", "test")
            if train and len(train & self.members.get(split, set())) >= _NO_SPLIT_FROM * len(train)
        ]

    def holds_out(self) -> bool:
        held_out = {split for split in ("validation", "test") if self.members.get(split)}
        return bool(held_out.difference(self.repeats_of_train()))

    def splits_of(self) -> dict[str, set[str]]:
        found = collections.defaultdict(set)
        for split in _HELD_OUT_FIRST:
            for picture in self.members.get(split, ()):
                found[picture].add(split)
        for picture in self.members.get("trainval", ()):
            if "validation" not in found[picture]:
                found[picture].add("train")
        return found


def weigh(
    tree: Tree, index: PictureIndex, *, has_masks: bool, used: Container[str] = ()
) -> list[Division]:
    """The best first: those that hold images out, and then by the kind of file."""
    found = [
        *_from_settings(tree, index),
        *_from_darknet(tree, index),
        *_from_flags(tree, index),
        *_from_tables(tree, index, has_masks, used),
    ]
    filled = (division for division in found if any(division.members.values()))
    return sorted(filled, key=lambda division: not division.holds_out())


def with_owners_splits(tree: Tree, scan: Scan) -> Scan:
    scan = _with_sibling_folders(scan)
    index = PictureIndex(sample.name for sample in scan.samples)
    lists = _merged(
        tree, weigh(tree, index, has_masks=bool(scan.mask_values), used=scan.label_tables)
    )
    _drop_repeats_of_train(tree, lists)
    listed = lists.splits_of()
    divides = any(splits - {"train"} for splits in listed.values())
    # A list of training images alone divides nothing, but in VOC it still selects.
    if not divides and not any("imagesets/" in path.lower() for path in lists.paths):
        if listed and (rest := sum(s.name not in listed and not s.split for s in scan.samples)):
            tree.ledger.warn(
                f"{some(lists.paths, 3)} lists {counted(len(listed), 'training image')}, and "
                f"nothing lists the other {rest:,}, so all were split anew. To hold those out, "
                "list them in a test.txt."
            )
        return scan
    by_folder = {sample.split for sample in scan.samples} - {None}
    has_train_list = any("train" in splits for splits in listed.values())
    samples, twice, unlisted = [], [], 0
    for sample in scan.samples:
        splits = listed.get(sample.name, set())
        split = _split_for(sample, splits, by_folder)
        if split is None and has_train_list:
            tree.ledger.ignore(sample.name, f"it is in none of {some(lists.paths, 3)}")
            unlisted += 1
            continue
        if len(splits | ({sample.split} - {None, "train"})) > 1 and splits != {split}:
            both = " and ".join(names.in_split_order(filter(None, {*splits, sample.split})))
            tree.ledger.repair(sample.name, f"it is listed in {both}, and was kept in {split}")
            twice.append(sample.name)
        samples.append(dataclasses.replace(sample, split=split or "train") if divides else sample)
    if twice:
        tree.ledger.note(f"Listed in two splits, and kept in one: {some(twice, 3)}.")
    if unlisted:
        tell = tree.ledger.warn if unlisted > len(samples) else tree.ledger.note
        tell(f"Left out {counted(unlisted, 'image')} that no split's list names.")
    if samples == list(scan.samples):
        return scan
    origin = some(lists.paths, 3) if divides else scan.splits_from
    return dataclasses.replace(scan, samples=samples, splits_from=origin)


def _split_for(sample: Sample, listed: set[str], by_folder: set[str | None]) -> str | None:
    """Lists go stale, so they take an image from its folder's split only into a new one."""
    if sample.split is not None:
        is_confirmed = sample.split in listed and sample.split != "train"
        listed = set() if is_confirmed else listed - by_folder - {"train"}
    return next((split for split in _HELD_OUT_FIRST if split in listed), sample.split)


def _with_sibling_folders(scan: Scan) -> Scan:
    if any(sample.split for sample in scan.samples):
        return scan
    folders = {sample.name.rpartition("/")[0] for sample in scan.samples}
    splits = names.sibling_splits({name for folder in folders for name in folder.split("/")})
    splits = splits or _one_for_each_split(folders)
    if not splits or scan.layout == "class folders":
        return scan
    by_folder = {f: next(filter(None, map(splits.get, f.split("/"))), None) for f in folders}
    samples = [
        dataclasses.replace(sample, split=by_folder[sample.name.rpartition("/")[0]])
        for sample in scan.samples
    ]
    return dataclasses.replace(
        scan, samples=samples, splits_from=f"the folders {some(sorted(splits))}"
    )


def _one_for_each_split(folders: set[str]) -> dict[str, str]:
    """Such as `set-A_train` and `set-B_test`, if no image lies elsewhere."""
    found = {name: names.split_and_rest(name)[0] for name in map(posixpath.basename, folders)}
    splits = {name: split for name, split in found.items() if split}
    is_division = "train" in splits.values() and 1 < len(set(splits.values())) == len(found)
    return splits if is_division else {}


def _drop_repeats_of_train(tree: Tree, lists: Division) -> None:
    for split in lists.repeats_of_train():
        del lists.members[split]
        tree.ledger.note(
            f"In {some(lists.paths, 3)}, {split} lists the training images again, so that list "
            "was not used."
        )


def _merged(tree: Tree, families: list[Division]) -> Division:
    """Lists of other images add up. Of lists that disagree, such as folds, the first counts."""
    merged, passed_over = Division(), []
    known: dict[str, set[str]] = {}
    for family in families:
        listed = family.splits_of()
        if family.lacks:
            tree.ledger.note(f"No splits were read from {some(family.paths, 3)}: {family.lacks}.")
        elif any(known.get(picture, splits) != splits for picture, splits in listed.items()):
            passed_over += family.paths
        elif listed.keys() - known.keys():
            known |= listed
            merged.paths += family.paths
            for split, pictures in family.members.items():
                merged.members[split] |= pictures
    if passed_over:
        tree.ledger.note(
            f"The splits follow {some(merged.paths, 3)}. These divide the images otherwise, and "
            f"were not used: {some(passed_over, 3)}."
        )
    return merged


def _split_and_family(path: str, glued: Container[str] = ()) -> tuple[str | None, str]:
    stem = names.stem(path)
    if path in glued:
        stem = _GLUED_SPLIT.sub(r" \g<0> ", stem)
    split, rest = names.split_and_rest(stem)
    is_union = re.search(r"train[\W_]*val", stem, re.I)
    return "trainval" if is_union else split, vocabulary.SPLIT_LIST_FILLER.sub("", rest).strip()


def _glued_lists(paths: list[str]) -> set[str]:
    """Such as `xtrain.txt` beside `xval.txt`. Alone, `strain.txt` would prove nothing."""
    siblings = collections.defaultdict(list)
    for path in paths:
        folder, name = posixpath.split(path)
        if _GLUED_SPLIT.search(name) and not _split_and_family(path)[0]:
            siblings[folder, _GLUED_SPLIT.sub("*", name)].append(path)
    return {path for group in siblings.values() if len(group) > 1 for path in group}


def _from_tables(
    tree: Tree, index: PictureIndex, has_masks: bool, used: Container[str]
) -> list[Division]:
    # Beside `images/test.jpg`, `labels/test.txt` holds its objects.
    paths = [
        path
        for path in finding.table_paths(tree)
        if not (path in tree.sidecars and in_labels_folder(path))
    ]
    paths += [path for path in finding.doubtful_tables(tree) if path in used]
    own_folder = "imagesets/segmentation/" if has_masks else "imagesets/main/"
    # VOC has a list for each class and each challenge beside the plain ones.
    plain = [p for p in paths if "imagesets/" in p.lower() and not _split_and_family(p)[1]]
    paths = [p for p in plain if own_folder in p.lower()] or plain or paths
    glued = _glued_lists(paths)
    paths = [
        path for path in paths if _split_and_family(path, glued)[0] or _may_have_column(tree, path)
    ]
    families: dict[tuple[bool, int, str, str], Division] = collections.defaultdict(Division)
    for path in paths:
        for table in finding.read_tables(tree, [path], index):
            split, rest = _split_and_family(table.path, glued)
            split = split or _split_and_family(path, glued)[0]
            by_row = columns.splits_by_row(table)
            if by_row is None and "split" in table.keys:
                found = some(sorted(set(table.cells(table.keys.index("split")))), 4)
                tree.ledger.note(
                    f"The split column of {path} was not used: it holds {found}, not train, "
                    "validation and test."
                )
            near = posixpath.dirname(path)
            # Plain names first; then in natural order, so that fold 2 precedes fold 10.
            family = families[(bool(rest), len(rest), rest, path if by_row and not split else near)]
            family.paths.append(path)
            cells = table.cells(table.file_column)
            for cell, own in zip(cells, by_row or [split] * len(cells), strict=True):
                if own and (picture := index.get(cell, near)):
                    family.members[own].add(picture)
    return [families[key] for key in sorted(families)]


def _covers_few(division: Division, index: PictureIndex) -> bool:
    return 2 * len(division.splits_of()) <= len(index.paths)


def _may_have_column(tree: Tree, path: str) -> bool:
    if names.suffix(path) == ".xlsx":
        return True  # No glance shows what it holds.
    start = text.glance(tree, path, 4096)
    titles = set(map(text.column_key, re.split(r'[,;\t|"\n]', start)))
    has_words = re.search(r"(?<![\w/\\-])(train|training|val|valid|test)(?![\w/\\.-])", start, re.I)
    return bool(has_words or titles & vocabulary.SPLIT_COLUMNS or "partition" in path.lower())


def _from_settings(tree: Tree, index: PictureIndex) -> Iterator[Division]:
    """YOLO's `data.yaml`, and any other mapping from splits to folders, lists or images."""
    paths = [p for p in tree.with_suffix(".yaml", ".yml", ".json") if p not in tree.sidecars]
    for path in sorted(paths, key=lambda path: (names.stem(path) != "data", path.count("/"), path)):
        if not _SPLIT_KEY.search(text.glance(tree, path)):
            continue
        try:
            is_json = names.suffix(path) == ".json"
            settings = (documents.read_json if is_json else documents.read_yaml)(tree, path)
        except Fault as fault:
            tree.ledger.note(f"No splits were read from {path}: {fault.cause}.")
            continue
        lists, numbered, has_numbers = Division([path]), _by_number(index), False
        lengths: dict[str, int] = {}
        for key, value in settings.items() if isinstance(settings, dict) else ():
            if split := names.split_named(key):
                for entry in value if isinstance(value, list) else [value]:
                    if isinstance(entry, str | int):
                        found = _resolved(tree, path, str(entry), index)
                        lists.members[split].update(found or numbered.get(str(entry), ()))
                        has_numbers |= str(entry).isdecimal()
                lengths[split] = len(value) if isinstance(value, list) else 1
        # Counts are single numbers, or lists with one for each class.
        is_like_counts = "train" in lengths and len(set(lengths.values())) == 1
        if has_numbers and is_like_counts and _covers_few(lists, index):
            lists.lacks = "its numbers name too few of the images, so they seem to be counts"
        yield lists


def _from_darknet(tree: Tree, index: PictureIndex) -> Iterator[Division]:
    """`obj.data` says which list is which, whatever the lists are called."""
    for path in tree.with_suffix(".data"):
        lists = Division([path])
        for key, entry in re.findall(r"^(\w+) *= *(\S+\.txt)", text.glance(tree, path), re.M):
            if split := names.split_named(key):
                lists.members[split].update(_resolved(tree, path, entry, index))
        yield lists


def _by_number(index: PictureIndex) -> dict[str, list[str]]:
    """Images by the one number in their names, if no two have the same."""
    numbers = {path: re.findall("[0-9]{1,18}", names.stem(path)) for path in index.paths}
    found = {str(int(own[0])): [path] for path, own in numbers.items() if len(own) == 1}
    return found if len(found) == len(numbers) else {}


def _from_flags(tree: Tree, index: PictureIndex) -> Iterator[Division]:
    """As in CUB: `images.txt` gives each image an id, and 1 beside an id means train."""
    for path in tree.with_name("train_test_split.txt"):
        listing = posixpath.join(posixpath.dirname(path), "images.txt")
        for table in finding.read_tables(tree, {listing} & tree.files.keys(), index):
            pictures = dict(zip(table.cells(0), table.cells(table.file_column), strict=True))
            lists = Division([path])
            for _, line in text.lines(text.read_text(tree, path)):
                key, flag = line.split()[0], line.split()[-1]
                if flag in ("0", "1") and (picture := index.get(pictures.get(key, ""))):
                    lists.members["train" if flag == "1" else "test"].add(picture)
            yield lists


def _resolved(tree: Tree, settings: str, entry: str, index: PictureIndex) -> list[str]:
    """Such paths often begin on another machine, so the longest ending that exists is taken."""
    near = posixpath.dirname(settings)
    parts = [part for part in re.split(r"[\\/]", entry) if part not in ("", ".", "..")]
    if names.suffix(entry) in (".txt", ".csv"):
        files = PictureIndex(tree.with_suffix(".txt", ".csv"))
        tables = finding.read_tables(tree, filter(None, [files.get(entry, near)]), index)
        cells = (cell for table in tables for cell in table.cells(table.file_column))
        return list(filter(None, (index.get(cell, near) for cell in cells)))
    if picture := index.get(entry, near):
        return [picture]
    for start in range(len(parts)):
        ending = "/".join(parts[start:])
        for folder in (posixpath.join(near, ending), ending):
            if inside := [path for path in index.paths if path.startswith(folder + "/")]:
                # `test/images` must not shrink to `images`, which holds every split.
                lost = parts[:start]
                return [] if any(names.split_and_rest(part)[0] for part in lost[-1:]) else inside
    return []
