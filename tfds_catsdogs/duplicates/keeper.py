"""Which copy of an image stays."""

from collections.abc import Hashable, Iterable

from tfds_catsdogs.model.samples import Size

_SPLIT_RANKS = {"test": 0, "validation": 1, "train": 3, None: 3}
_OTHER_SPLITS = 2


def preference(name: str, split: str | None, size: Size, *, is_labelled: bool) -> tuple:
    """A sorting key; the least stays.

    Held-out data comes first, so that a leak leaves train. Then come a labelled copy, the largest,
    and the shortest name, which puts `1.jpg` before `1 (copy).jpg`.
    """
    rank = _SPLIT_RANKS.get(split, _OTHER_SPLITS)
    return rank, split or "train", not is_labelled, -size[0] * size[1], len(name), name


def labels_differ(answers: Iterable[Hashable]) -> bool:
    """Then no copy can stand for the others. An unlabelled copy contradicts none."""
    return len(set(filter(None, answers))) > 1
