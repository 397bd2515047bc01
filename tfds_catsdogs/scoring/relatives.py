"""Which scored images are related to each other, and which to an image that was trained on."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.names import image_and_object
from tfds_catsdogs.duplicates.disjoint_sets import DisjointSets
from tfds_catsdogs.duplicates.groups import Group, Grouping, Member, Relation, leaks_in, twin_key
from tfds_catsdogs.scoring.inputs import Inputs
from tfds_catsdogs.store import rows
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.fingerprinting import fingerprinted, memo_of
from tfds_catsdogs.store.rows import Listed


class Relatives(NamedTuple):
    """Each has an entry for every scored image."""

    groups: np.ndarray
    leaks: list[str | None] | None
    """The name of a relative in training. None for all, if that was not searched for."""


def relatives_of(
    stored: StoredDataset, scored: Listed, inputs: Inputs, *, searches: bool
) -> Relatives:
    every = list(scored.contents.rows)
    related: list[tuple[Relation, Group]] = [("group", list(g)) for g in scored.contents.groups]
    leaks = None
    if searches:
        members = list(_members(stored))
        other, trained = _training(stored, scored, inputs)
        if other:
            first = len(members)
            members += _members(other)
            every += (listed := rows.every_row(other)).rows
            related += [("group", [first + n for n in group]) for group in listed.groups]
            trained = {first + number for number in trained}
        related += Grouping(members, None, memo_of(stored)).related(members)
        if trained:
            keys = [
                twin_key(
                    row.answer,
                    has_one_label=stored.task.has_one_label,
                    is_crop=image_and_object(row.name)[1] is not None,
                )
                for row in every
            ]
            found = {number: number for number in trained}
            for _, number, relative in leaks_in(related, trained, keys):
                found.setdefault(number, relative)
            leaks = [every[found[n]].name if n in found else None for n in scored.numbers]
    return Relatives(_joined(related, scored.numbers), leaks)


def _members(stored: StoredDataset) -> Iterator[Member]:
    total = sum(map(stored.count, stored.splits))
    seen = progress(fingerprinted(stored, memo_of(stored)), "Looking for leaks", total, "images")
    return (Member(image_and_object(s.example.name)[0], s.digest, s.fingerprint) for s in seen)


def _training(
    stored: StoredDataset, scored: Listed, inputs: Inputs
) -> tuple[StoredDataset | None, set[int]]:
    """Any other dataset that the model was trained on, and the numbers of those rows in it.

    That is what `like=` reads, if that is part of train. Else it is the rest of train.
    """
    home, split = (inputs.like and inputs.like.training) or (stored, inputs.split)
    is_other = home.manifest.build_id != stored.manifest.build_id
    every = rows.every_row(home) if is_other else scored.contents
    train = {number for number, row in enumerate(every.rows) if row.split == "train"}
    read = set(rows.listed_in(home, split, every).numbers)
    if is_other:
        return home, read if read & train else train
    if read & train and (inputs.is_shuffled or read != set(scored.numbers)):
        return None, read
    return None, (train - set(scored.numbers)) or train


def _joined(related: Sequence[tuple[Relation, Group]], numbers: Sequence[int]) -> np.ndarray:
    places = {number: place for place, number in enumerate(numbers)}
    joined = DisjointSets(len(numbers))
    for _, group in related:
        for one, other in itertools.pairwise(places[n] for n in group if n in places):
            joined.join(one, other)
    return np.array(list(map(joined.root, range(len(numbers)))))
