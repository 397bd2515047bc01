"""Makes samples of pictures and their masks."""

import collections
import re
from collections.abc import Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.layouts import class_lists
from tfds_catsdogs.layouts.masks import values
from tfds_catsdogs.layouts.masks.pairing import Pair, Series, series_of, shared_keys
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.source.tree import Tree

_OBJECTS = re.compile("object|instance")
_NOT_CLASSES = re.compile(r"object|instance|visuali[sz]|colou?r|overlay|preview|aug")


def read(
    tree: Tree, pairs: Sequence[Pair], wanted: str | None, class_names: Sequence[str] | None
) -> Scan:
    chosen = _one_kind(tree, pairs, wanted)
    mask_of = {
        pair.pictures.by_key[key]: pair.masks.by_key[key]
        for pair in chosen
        for key in shared_keys(pair.pictures, pair.masks)
    }
    where = some(dict.fromkeys(str(pair.masks) for pair in chosen), 2)
    files = [tree.files[mask] for mask in mask_of.values()]
    listed = class_lists.find(tree)
    legend = values.legend(tree, files, where, listed, class_names)

    if wanted is None and len(legend.names) > 2 and all(_OBJECTS.search(_kind(p)) for p in chosen):
        name = chosen[0].masks.affix.rpartition(" ")[2] or chosen[0].masks.folder
        raise DatasetError(
            f"The masks {where} seem to number objects, not classes. If their values are classes, "
            f"pass label_column={name!r}."
        )
    all_masks = {path for pair in pairs for path in pair.masks.by_key.values()}
    split_of = {
        path: p.pictures.split or p.masks.split
        for p in chosen
        for path in p.pictures.by_key.values()
    }
    samples = [
        Sample(path, tree.files[path], split_of[path], mask=tree.files[mask], mask_name=mask)
        for path, mask in sorted(mask_of.items())
    ]
    for mask in sorted(
        {p for pair in chosen for p in pair.masks.by_key.values()} - set(mask_of.values())
    ):
        tree.ledger.lose_picture(mask, "its picture is missing from the source")
    if bare := sorted(split_of.keys() - mask_of.keys()):
        tree.ledger.note(f"Left out {counted(len(bare), 'picture')} without a mask.")
        for path in bare:
            tree.ledger.fault(path, f"it has no mask in {where}")
    masked_splits = {sample.split for sample in samples}
    rest = series_of([p for p in tree.pictures if p not in all_masks and p not in split_of])
    for series in _unlabelled(rest, masked_splits):
        tree.ledger.note(f"The {series.split} split has no masks, so its pictures are unlabelled.")
        samples += [Sample(path, tree.files[path], series.split) for path in series.by_key.values()]
    return Scan(
        samples,
        "semantic_segmentation",
        "masks",
        list(legend.names.values()),
        legend.names,
        mask_style=legend.style,
        labels_from=f"the masks {where}" + (f", named by {listed.path}" if listed else ""),
        unclaimed="neither a picture with a mask, nor one of the masks that were chosen",
    )


def _unlabelled(rest: list[Series], masked_splits: set[str | None]) -> list[Series]:
    """Not a model's output, which lies beside test pictures under their names."""
    found = [s for s in rest if s.split and s.split not in masked_splits and not s.is_called_mask]
    kept = []
    for series in found:
        by_key = {
            k: p for k, p in series.by_key.items() if not re.search("predict|result", p, re.I)
        }
        kept.append(Series(series.folder, series.affix, series.suffix, by_key))
    return kept


def _one_kind(tree: Tree, pairs: Sequence[Pair], wanted: str | None) -> list[Pair]:
    """Where pictures have several masks each, those that hold classes."""
    if wanted is not None:
        chosen = [pair for pair in pairs if names.fold(wanted) in names.fold(str(pair.masks))]
        if not chosen:
            raise DatasetError(
                f"label_column={wanted!r} is part of no folder of masks. Choose from "
                f"{some(dict.fromkeys(str(pair.masks) for pair in pairs))}."
            )
        pairs = chosen
    # Those that are called masks outrank other flat pictures that happen to pair up.
    pairs = [pair for pair in pairs if pair.masks.is_called_mask] or pairs
    plain = [pair for pair in pairs if not _NOT_CLASSES.search(_kind(pair))]
    by_pictures = collections.defaultdict(list)
    for pair in plain or pairs:
        by_pictures[pair.pictures].append(pair.masks)
    for pictures, kinds in by_pictures.items():
        keys = [key for masks in kinds for key in shared_keys(pictures, masks)]
        if len(set(keys)) < len(keys):
            raise DatasetError(
                f"The pictures {pictures} have several masks each: {some(kinds)}. Choose with "
                f"label_column={kinds[0].affix or kinds[0].folder!r} or the like; any part "
                "of those names will do."
            )
    return plain or list(pairs)


def _kind(pair: Pair) -> str:
    """What its name says of the masks, beyond what the pictures' says too."""
    own = set(names.words(str(pair.masks))) - set(names.words(pair.pictures.folder))
    return " ".join(sorted(own))
