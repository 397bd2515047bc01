"""An image as the search for copies knows it, and where the search gets the rest."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

from tfds_catsdogs.model.items import Item

T = TypeVar("T")

Annotations = tuple[str | float, ...]
Viewer = Callable[[Collection[str]], Iterable[tuple[str, bytes]]]
"""From digests to each of them with the `close_look.view_of` its image. One call is one pass."""


class Member(NamedTuple):
    name: str
    digest: str
    fingerprint: bytes
    """Empty in a build that does not search for near duplicates."""

    @classmethod
    def of(cls, item: Item) -> "Member":
        return cls(item.image_name, item.facts.digest, item.facts.fingerprint)


def annotations_key(classes: Iterable[str], numbers: tuple[float, ...]) -> Annotations:
    """What two copies should share: their numbers, or how often each class occurs."""
    return numbers or tuple(sorted(classes))


def classes_in(annotations: Annotations) -> frozenset[str]:
    return frozenset(part for part in annotations if isinstance(part, str))


def annotated(
    items: Sequence[Item], members: Sequence[Member] | None = None
) -> dict[Member, Annotations]:
    """`members` has what to compare of each item, if that is not its source image."""
    pairs = zip(members or map(Member.of, items), items, strict=True)
    return {member: annotations_key(item.classes, item.numbers) for member, item in pairs}


def from_any(*viewers: Viewer) -> Viewer:
    """Each passes over the digests that it does not know."""
    return lambda digests: (found for viewer in viewers for found in viewer(digests))


class Memory(Protocol):
    """The store's `Memo`."""

    def recall_or_compute(
        self,
        kind: str,
        keys: Sequence[str],
        inputs: Sequence[T],
        compute: Callable[[list[T]], Iterable[bytes]],
    ) -> list[bytes]: ...
