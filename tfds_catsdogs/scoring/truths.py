"""The true targets of a split, in the order of reading."""

from collections.abc import Iterator, Sequence

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.loading.classes import classes_of
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.loading.rows import stored_mask
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.task import ONE_LABEL_CHOICES, Targets
from tfds_catsdogs.scoring.guesses import Kind
from tfds_catsdogs.scoring.verdicts import Truth
from tfds_catsdogs.store.dataset import Split, StoredDataset
from tfds_catsdogs.store.rows import Listed


def truths_of(
    stored: StoredDataset,
    split: Split,
    listed: Listed,
    kind: Kind,
    sizes: Sequence[Size],
    void: Sequence[str],
) -> Iterator[Truth]:
    """Classes and numbers come from the build's list, so no record is read for them."""
    if kind == "objects":
        areas = listed.contents.areas
        pairs = zip(stored.examples(split), sizes, strict=True)
        return (Truth(one.targets, size, areas.get(one.name, ())) for one, size in pairs)
    if kind == "mask":
        classes = classes_of(stored, split, Learnt.of(stored), is_mask=True, void_classes=void)
        records = map(stored.parse, stored.serialized(split))
        return (Truth(Targets([], class_mask=stored_mask(stored, r, classes))) for r in records)
    answers = [tuple(row.answer) for row in listed.rows]
    if kind == "target":
        return (Truth(Targets([], tuple(map(float, answer)))) for answer in answers)
    ids = {name: number for number, name in enumerate(stored.class_names)}
    known = {one: Truth(Targets(sorted({ids[str(name)] for name in one}))) for one in set(answers)}
    if kind == "label" and (mixed := sum(len(known[one].targets.labels) > 1 for one in answers)):
        raise DatasetError(
            f"One label cannot be scored on {counted(mixed, 'image')} of {split} with several "
            f"classes. {ONE_LABEL_CHOICES}"
        )
    return map(known.__getitem__, answers)
