"""Class folders, tables and masks as `export` wrote them, in which every name is taken literally.

The general readers must guess, and would take a class called `Unlabeled` or `1 euro` for none.
"""

import dataclasses
import operator
import posixpath
from collections.abc import Mapping, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.exported.restoring import splits_called, splits_of
from tfds_catsdogs.layouts.protocol import NO_MATCH, Match, Rank
from tfds_catsdogs.layouts.stated.values import split_of
from tfds_catsdogs.model.samples import Sample, Scan, TaskName
from tfds_catsdogs.source import cards, text
from tfds_catsdogs.source.cards import Card
from tfds_catsdogs.source.picture_index import PictureIndex

TABLE = "labels.csv"
FIRST_COLUMNS = ["filename", "split"]
CLASS_LIST = "classes.txt"
TABLE_TASKS: tuple[TaskName, ...] = ("classification", "multi_label", "regression")
_OUTSIDE = f"not inside a split that {cards.NAME} lists"


def _card_for(evidence: Evidence, *tasks: str | None) -> Card | None:
    """The card, unless an option asks for other labels."""
    config = evidence.config
    return None if config.label_column or config.task not in (None, *tasks) else evidence.card


def _inner_folders(evidence: Evidence, card: Card) -> dict[str, list[str]]:
    """For each image in a split, the folders between that split's folder and it."""
    paths = splits_of(evidence.tree.pictures, card)
    return {path: path.removeprefix(card.folder).split("/")[1:-1] for path in paths}


def _class_folders(evidence: Evidence, card: Card) -> dict[str, tuple[str, ...]]:
    inner = _inner_folders(evidence, card)
    return {path: tuple(map(names.class_name, steps[:1])) for path, steps in inner.items()}


def detect_folders(evidence: Evidence) -> Match:
    if not (card := _card_for(evidence, "classification", "multi_label")):
        return NO_MATCH
    found = _class_folders(evidence, card)
    if set().union(*found.values()).isdisjoint(card.as_written(card.classes)):
        return NO_MATCH
    return Match(list(found), Rank.EXPORTED_FOLDERS)


def read_folders(evidence: Evidence) -> Scan:
    tree, card = evidence.tree, evidence.card
    assert card
    found = _class_folders(evidence, card)
    return Scan(
        [Sample(path, tree.files[path], labels=labels) for path, labels in found.items()],
        "classification",
        "class folders",
        unclaimed=_OUTSIDE,
        labels_from="the folders' names",
    )


def _titles(card: Card) -> list[str]:
    if card.task == "classification":
        return ["label"]
    return card.as_written(card.targets or card.classes)


def _table(evidence: Evidence, card: Card) -> Sequence[text.Row]:
    """From the header on; nothing if no row has the titles that the card leads to expect."""
    path = card.folder + TABLE
    content = text.read_text(evidence.tree, path)
    rows, start = text.table(content, path, set(_titles(card)).issubset)
    return rows[start:] if start >= 0 else []


def detect_table(evidence: Evidence) -> Match:
    card = evidence.card and _card_for(evidence, evidence.card.task)
    if not card or card.task not in TABLE_TASKS or card.folder + TABLE not in evidence.tree.files:
        return NO_MATCH
    match = Match([card.folder + TABLE], Rank.EXPORTED_LABELS)
    if _table(evidence, card):
        return match
    if card.task == "classification":
        return NO_MATCH
    # Any other reader could take its numbers for classes.
    return match._replace(
        lacks=f"{card.folder}{TABLE} lacks one of the columns {some(_titles(card))}, which "
        f"{cards.NAME} lists. Change the card in the same way, or delete it."
    )


def read_table(evidence: Evidence) -> Scan:
    tree, card = evidence.tree, evidence.card
    assert card and card.task
    path, titles, index = card.folder + TABLE, _titles(card), PictureIndex(tree.pictures)
    (_, header), *rows = _table(evidence, card)
    file_title, split_title = FIRST_COLUMNS
    file_title = file_title if file_title in header else header[0]
    if unused := [title for title in header if title not in (file_title, split_title, *titles)]:
        tree.ledger.note(
            f"These columns of {path} are not in {cards.NAME}, and were not used: {some(unused)}."
        )
    table = [(line, dict(zip(header, cells, strict=False)), len(cells)) for line, cells in rows]
    by_cell = splits_called((row.get(split_title, "") for _, row, _ in table), card)
    by_folder = splits_of(index.paths, card)
    # `3,375` could mean thousands, but not beside `11,25`.
    has_decimal_commas = card.task == "regression" and any(
        "," in row.get(title, "") and text.is_number(row[title])
        for _, row, _ in table
        for title in titles
    )
    samples: dict[str, Sample] = {}
    for line, row, count in table:
        with tree.ledger.guard(path, line, losing="image"):
            if count > len(header):
                raise Fault(f"it has {count} cells, not {len(header)} (quote commas)")
            name = index.find(row.get(file_title, ""), card.folder.rstrip("/"))
            if name in samples:
                raise Fault(f"{name} is listed again")
            cell = row.get(split_title)
            split = (by_cell.get(cell) or split_of(cell)) if cell else by_folder.get(name)
            values = {title: row.get(title, "") for title in titles}
            if has_decimal_commas:
                values = {title: cell.replace(",", ".") for title, cell in values.items()}
            samples[name] = _with_target(Sample(name, tree.files[name], split), values, card)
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


def _with_target(sample: Sample, cells: Mapping[str, str], card: Card) -> Sample:
    if card.task == "multi_label":
        tags = tuple(title for title, cell in cells.items() if text.flag(cell))
        return dataclasses.replace(sample, labels=tags)
    if not any(cells.values()):
        return sample
    if card.task == "regression":
        return dataclasses.replace(sample, numbers=tuple(map(text.number, cells.values())))
    return dataclasses.replace(sample, labels=tuple(map(names.class_name, cells.values())))


def _class_list(evidence: Evidence, card: Card) -> list[str]:
    content = text.read_text(evidence.tree, card.folder + CLASS_LIST)
    return names.class_list(content.rstrip().split("\n"))


def detect_masks(evidence: Evidence) -> Match:
    """Masks or a list that were saved in another form are left to the general reader."""
    card = _card_for(evidence, "semantic_segmentation")
    if not card or card.folder + CLASS_LIST not in evidence.tree.files:
        return NO_MATCH
    inner = _inner_folders(evidence, card)
    masks = {names.suffix(path) for path, steps in inner.items() if steps == ["masks"]}
    if masks != {".png"} or any(steps not in (["images"], ["masks"]) for steps in inner.values()):
        return NO_MATCH
    listed = _class_list(evidence, card)
    own = listed[card.task == "instance_segmentation" :]  # A background was put first.
    if len(own) != len(card.classes) or not any(map(operator.eq, own, card.classes)):
        return NO_MATCH
    return Match([card.folder + CLASS_LIST], Rank.EXPORTED_LABELS)


def read_masks(evidence: Evidence) -> Scan:
    tree, card = evidence.tree, evidence.card
    assert card
    inner, class_names = _inner_folders(evidence, card), _class_list(evidence, card)
    folders = set(map(posixpath.dirname, inner))
    samples = []
    for name in (path for path, steps in inner.items() if steps == ["images"]):
        folder = posixpath.dirname(name).removesuffix("images") + "masks"
        if (mask := f"{folder}/{names.stem(name)}.png") in tree.files:
            samples.append(Sample(name, tree.files[name], mask=tree.files[mask], mask_name=mask))
        elif folder in folders:
            tree.ledger.lose_picture(name, f"its mask {mask} is missing")
        else:
            tree.ledger.note(f"There is no {folder}, so that split's images are unlabelled.")
            samples.append(Sample(name, tree.files[name]))
    return Scan(
        samples,
        "semantic_segmentation",
        "masks",
        class_names,
        dict(enumerate(class_names)),
        unclaimed=f"a mask without an image, or {_OUTSIDE}",
        labels_from=f"the masks, named by {card.folder}{CLASS_LIST}",
    )
