"""Which scored images are related to each other, and which to an image that was trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.duplicates.disjoint_sets import joined_by
from tfds_catsdogs.duplicates.groups import (
    Group,
    Grouping,
    Relation,
    leaks_in,
    stated_groups,
)
from tfds_catsdogs.duplicates.members import from_any
from tfds_catsdogs.duplicates.twins import twin_key
from tfds_catsdogs.scoring.inputs import Inputs
from tfds_catsdogs.store import rows
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.fingerprinting import annotations_in, fingerprinted, memo_of, stored_viewer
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
        datasets, (other, trained) = [stored], _training(stored, scored, inputs)
        if other:
            first = len(every)
            datasets.append(other)
            every += (listed := rows.every_row(other)).rows
            related += [("group", [first + n for n in group]) for group in listed.groups]
            trained = {first + number for number in trained}
        related += _found_relations(datasets, related)
        if trained:
            keys = [twin_key(stored.task, row) for row in every]
            found = {number: number for number in trained}
            for _, number, relative in leaks_in(related, trained, keys):
                found.setdefault(number, relative)
            leaks = [every[found[n]].name if n in found else None for n in scored.numbers]
    return Relatives(_joined(related, scored.numbers), leaks)


def _found_relations(
    datasets: Sequence[StoredDataset], known: Sequence[tuple[Relation, Group]]
) -> list[tuple[Relation, Group]]:
    """Among the examples of them all, numbered in a row."""
    members, annotations, viewers = [], {}, []
    for stored in datasets:
        total, digests = sum(map(stored.count, stored.splits)), {}
        seen = fingerprinted(stored, memo_of(stored))
        for one in progress(seen, "Looking for leaks", total, "images"):
            members.append(member := one.member)
            annotations[member] = annotations_in(stored, one.example)
            digests[one.example.name] = one.digest
        viewers.append(stored_viewer(stored, digests))
    stated = stated_groups([member.name for member in members], [group for _, group in known])
    grouping = Grouping(annotations, memo_of(datasets[0]), from_any(*viewers), stated=stated)
    return list(grouping.relations(members, without=("stated",)))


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
    groups = ([places[n] for n in group if n in places] for _, group in related)
    return np.array(joined_by(len(numbers), groups).roots())
