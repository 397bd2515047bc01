"""Masks whose values mean something else than those of the rest of the dataset."""

import dataclasses
from collections.abc import Mapping, Sequence

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.model.samples import VOID, MaskStyle, Picture


@dataclasses.dataclass(frozen=True)
class RenumberedMask:
    """It is translated to the dataset's class ids as it is read."""

    mask: Picture
    style: MaskStyle
    ids: Mapping[int, int]
    limits: Limits

    @property
    def size(self) -> int:
        return self.mask.size

    def load(self) -> bytes:
        values = masks.read_ids(bytes(self.mask.load()), self.limits, self.style)
        if unknown := [value for value in masks.values_in(values) if value not in self.ids]:
            raise Fault(f"the mask holds {unknown[:5]}, unknown to the class list")
        return masks.encode(masks.renumbered(values, self.ids))


def ids_by_name(names: Mapping[int, str], classes: Sequence[str]) -> dict[int, int]:
    """For each value that `names` explains, the place of its class among all `classes`."""
    if len(classes) > VOID:
        raise DatasetError(
            f"The masks have {len(classes)} classes together, but 8 bits hold 256 values, of which "
            "one is void. Give fewer classes in the class lists and the masks."
        )
    return {VOID: VOID} | {value: classes.index(name) for value, name in names.items()}


def original(mask: Picture) -> Picture:
    return original(mask.mask) if isinstance(mask, RenumberedMask) else mask
