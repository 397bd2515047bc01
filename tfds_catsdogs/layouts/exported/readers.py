"""Class folders, tables and masks as `export` wrote them, in which every name is taken literally.

The general readers must guess, and would take a class called `Unlabeled` or `1 euro` for none.
"""

import posixpath
from collections.abc import Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.exported.restoring import split_called, splits_of
from tfds_catsdogs.layouts.protocol import NO_MATCH, Match, Rank
from tfds_catsdogs.layouts.stated.values import split_of
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.cards import Card
from tfds_catsdogs.source.picture_index import PictureIndex

TABLE = "labels.csv"
FIRST_COLUMNS = ["filename", "split"]
CLASS_LIST = "classes.txt"


def _card_for(evidence: Evidence, *tasks: str | None) -> Card | None:
    """The card, unless an option asks for other labels or some image lies in none of its splits."""
    card, config, paths = evidence.card, evidence.config, evidence.tree.pictures
    if not card or config.label_column or config.task not in (None, *tasks):
        return None
    return card if len(splits_of(paths, card)) == len(paths) else None


def _steps(path: str, card: Card) -> list[str]:
    """The folders between its split's folder and a file."""
    return path.removeprefix(card.folder).split("/")[1:-1]


def detect_folders(evidence: Evidence) -> Match:
    card = _card_for(evidence, "classification", "multi_label")
    paths = evidence.tree.pictures
    folders = {name for path in paths if card for name in _steps(path, card)[:1]}
    if not card or {*map(names.class_name, folders)}.isdisjoint(card.spelled(card.classes)):
        return NO_MATCH
    return Match(paths, Rank.EXPORTED_FOLDERS)


def read_folders(evidence: Evidence) -> Scan:
    tree, card = evidence.tree, evidence.card
    assert card
    samples = [
        Sample(path, tree.files[path], labels=tuple(map(names.class_name, _steps(path, card)[:1])))
        for path in tree.pictures
    ]
    return Scan(samples, "classification", "class folders", labels_from="the folders' names")


def _titles(card: Card) -> list[str]:
    return (
        card.spelled(card.targets or card.classes) if card.task != "classification" else ["label"]
    )


def _table(evidence: Evidence, card: Card) -> Sequence[text.Row]:
    """The rows under the header; none if that has other titles than the card leads to expect."""
    tree, path = evidence.tree, card.folder + TABLE
    if path not in tree.files:
        return []
    header = [*FIRST_COLUMNS, *_titles(card)]
    rows, start = text.table(text.read_text(tree, path), path, header.__eq__)
    return rows[start + 1 :] if start >= 0 else []


def detect_table(evidence: Evidence) -> Match:
    card = _card_for(evidence, evidence.card.task) if evidence.card else None
    if not card or not card.task or not _table(evidence, card):
        return NO_MATCH
    return Match([card.folder + TABLE], Rank.EXPORTED_LABELS)


def read_table(evidence: Evidence) -> Scan:
    tree, card = evidence.tree, evidence.card
    assert card and card.task
    path, titles, index = card.folder + TABLE, _titles(card), PictureIndex(tree.pictures)
    samples: dict[str, Sample] = {}
    for line, cells in _table(evidence, card):
        with tree.ledger.guard(path, line, losing="image"):
            if (spare := len(FIRST_COLUMNS) + len(titles) - len(cells)) < 0:
                raise Fault("it has more cells than the header (quote commas)")
            file, split, *values = cells + [""] * spare
            name = index.find(file, card.folder.rstrip("/"))
            if name in samples:
                raise Fault(f"{name} is listed again")
            labels: tuple[str, ...] = ()
            numbers: tuple[float, ...] = ()
            if card.task == "multi_label":
                labels = tuple(t for t, cell in zip(titles, values, strict=True) if text.flag(cell))
            elif card.task == "classification":
                labels = tuple(map(names.class_name, filter(None, values)))
            elif any(values):
                numbers = tuple(map(text.number, values))
            split = split_called(split, card) or split_of(split)
            samples[name] = Sample(name, tree.files[name], split, labels, numbers=numbers)
    return Scan(
        list(samples.values()),
        card.task,
        "labels in a CSV",
        target_names=card.targets,
        unclaimed=f"{path} does not list it",
        labels_from=path,
        splits_from=path,
        may_have_split_lists=False,
    )


def detect_masks(evidence: Evidence) -> Match:
    tree, card = evidence.tree, _card_for(evidence, "semantic_segmentation")
    if not card or card.folder + CLASS_LIST not in tree.files:
        return NO_MATCH
    if {tuple(_steps(path, card)) for path in tree.pictures} != {("images",), ("masks",)}:
        return NO_MATCH
    return Match([card.folder + CLASS_LIST], Rank.EXPORTED_LABELS)


def read_masks(evidence: Evidence) -> Scan:
    tree, card = evidence.tree, evidence.card
    assert card
    path = card.folder + CLASS_LIST
    class_names = names.class_list(text.read_text(tree, path).rstrip().split("\n"))
    samples = []
    for name in tree.pictures:
        split_folder, kind = posixpath.split(posixpath.dirname(name))
        mask = f"{split_folder}/masks/{names.stem(name)}.png"
        if kind == "images" and mask in tree.files:
            samples.append(Sample(name, tree.files[name], mask=tree.files[mask], mask_name=mask))
        elif kind == "images":
            tree.ledger.lose_picture(name, f"its mask {mask} is missing")
    return Scan(
        samples,
        "semantic_segmentation",
        "masks",
        class_names,
        dict(enumerate(class_names)),
        unclaimed="its image is missing from the source",
        labels_from=f"the masks, named by {path}",
    )
