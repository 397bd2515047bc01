"""Which id each stored class has in the output, and which id the padding of masks has."""

import dataclasses
import numbers
from collections.abc import Iterable, Sequence

import numpy as np

from tfds_catsdogs.base.choices import nearest_hint
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.base.names import background_in, likeness_key
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.model.samples import VOID
from tfds_catsdogs.store.dataset import Split, StoredDataset


@dataclasses.dataclass(frozen=True)
class Classes:
    names: tuple[str, ...] = ()
    """In the order of the output's ids."""
    ids: tuple[int, ...] = ()
    """The output's id of each stored class."""
    void: tuple[str, ...] = ()
    uncovered: int = 0
    """The id between the objects, where their masks are merged into one."""
    fill: int = 0
    """The id of padding."""
    is_fill_chosen: bool = False
    """Whether the user gave it."""
    target_names: tuple[str, ...] = ()
    target_order: tuple[int, ...] = ()
    """Where each of a regression's numbers lies in the stored target."""

    def table(self) -> np.ndarray:
        """`ids` for indexing, by which -1 stays unlabelled."""
        return np.array([*self.ids, -1], np.int32)

    def mask_table(self) -> np.ndarray:
        return np.array([*self.ids, *[VOID] * 256][:256], np.uint8)


def classes_of(
    stored: StoredDataset,
    split: Split,
    model: Learnt,
    *,
    is_mask: bool,
    void_classes: object = None,
    mask_fill: object = None,
) -> Classes:
    """In the ids of `model`, which is the dataset itself unless `like=` names another."""
    if not is_mask and (void_classes is not None or mask_fill is not None):
        raise DatasetError("void_classes and mask_fill are for label_mode='mask'. Leave them out.")
    if not stored.task.has_classes:
        return _regression(stored, model)
    names = (model if model.task.has_classes else Learnt.of(stored)).output_names(is_mask)
    has_added_background = len(names) > len(model.class_names) and model.task.has_objects
    void = void_names(void_classes, names, stored.class_names)
    if void and len(names) > VOID:
        raise DatasetError(f"With {len(names)} classes no id is left for void. Merge two of them.")
    ids = {name: number for number, name in enumerate(names)} | dict.fromkeys(void, VOID)
    counts = np.sum([part.class_counts for part in stored.statistics(split)], 0)
    if unknown := [
        n for n, used in zip(stored.class_names, counts, strict=True) if used and n not in ids
    ]:
        fix = {"rename": {name: _alike(name, names) for name in unknown[:5]}}
        raise DatasetError(
            f"like: {stored.name} has classes that {model.name} lacks: {some(map(repr, unknown))}. "
            f"The model knows {some(names, 10)}. Build it with class_names= to leave them out, or "
            f"with fixes={fix} to rename them."
        )
    background = (
        0
        if has_added_background and names[0] not in void
        else ids.get(background_in(names) or "", VOID)
    )
    fill = background
    if mask_fill is not None:
        is_void = isinstance(mask_fill, numbers.Integral) and mask_fill == VOID
        fill = VOID if is_void else ids[_named("mask_fill", mask_fill, names)]
    return Classes(
        names=tuple(names),
        ids=tuple(ids.get(name, VOID) for name in stored.class_names),
        void=tuple(void),
        uncovered=background,
        fill=fill,
        is_fill_chosen=mask_fill is not None,
    )


def _alike(name: str, known: Sequence[str]) -> str:
    """Only another spelling is suggested, since a wrong class would mislabel the data."""
    return next((one for one in known if likeness_key(one) == likeness_key(name)), "ITS CLASS")


def _regression(stored: StoredDataset, model: Learnt) -> Classes:
    own = list(stored.manifest.target_names)
    wanted = list(model.target_names) or own
    if len(own) == len(wanted) == 1:
        return Classes(target_names=tuple(wanted), target_order=(0,))
    if missing := [name for name in wanted if name not in own]:
        raise DatasetError(
            f"like: {stored.name} lacks the targets {some(missing)} of {model.name}. It has "
            f"{some(own)}. Give the columns the same names, or pass label_mode=None."
        )
    return Classes(target_names=tuple(wanted), target_order=tuple(map(own.index, wanted)))


def _listed(given: object) -> list[object]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def void_names(given: object, names: Sequence[str], own: Sequence[str]) -> list[str]:
    """`names` are the model's. A void class may also be one of the dataset's `own`."""
    listed = [one for one in _listed(given) if one != VOID or len(names) > VOID]
    return [str(one) if one in own else _named("void_classes", one, names) for one in listed]


def _named(option: str, given: object, names: Sequence[str]) -> str:
    if isinstance(given, numbers.Integral) and 0 <= int(given) < len(names):
        return names[int(given)]
    if isinstance(given, str) and given in names:
        return given
    hint = (
        nearest_hint(given, names) if isinstance(given, str) else f"Give an id below {len(names)}."
    )
    raise DatasetError(f"{option}: there is no class {given!r}. {hint}")
