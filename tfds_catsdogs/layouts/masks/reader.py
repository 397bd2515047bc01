"""Makes samples of images and their masks."""

import collections
import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import DatasetError, LayoutError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.layouts import class_lists
from tfds_catsdogs.layouts.class_lists import ClassList
from tfds_catsdogs.layouts.masks import values
from tfds_catsdogs.layouts.masks.pairing import Pair, Series, series_of, shared_keys
from tfds_catsdogs.layouts.masks.renumbering import RenumberedMask, ids_by_name
from tfds_catsdogs.model.samples import Picture, Sample, Scan
from tfds_catsdogs.source.tree import Tree


def read(
    tree: Tree,
    pairs: Sequence[Pair],
    wanted: str | None,
    class_names: Sequence[str] | None,
    *,
    are_classes: bool = False,
) -> Scan:
    """`are_classes` says that the user asked for semantic segmentation."""
    chosen = one_kind(pairs, wanted)
    mask_of = {
        pair.pictures.by_key[key]: pair.masks.by_key[key]
        for pair in chosen
        for key in shared_keys(pair.pictures, pair.masks)
    }
    where = some(dict.fromkeys(str(pair.masks) for pair in chosen), 2)
    files: dict[str, Picture] = {mask: tree.files[mask] for mask in sorted(mask_of.values())}
    listed, own = _class_lists(tree, files)
    are_called_objects = all(vocabulary.OBJECT_MASKS.search(_kind(pair)) for pair in chosen)
    if own:
        legend, files = _translated(tree, files, own, listed)
        naming = f", named by {some(dict.fromkeys(one.path for one in own.values()), 1)}"
    else:
        # Those that are called objects are refused below, by their name.
        legend = values.legend(
            tree,
            list(files.values()),
            where,
            listed,
            class_names,
            are_classes=are_classes or are_called_objects,
        )
        naming = f", named by {listed.path}" if listed else ""

    if wanted is None and len(legend.names) > 2 and are_called_objects:
        raise LayoutError(
            f"The masks {where} seem to number objects, not classes.",
            [{"task": "instance_segmentation"}, *_choices(chosen)],
        )
    all_masks = {path for pair in pairs for path in pair.masks.by_key.values()}
    split_of = {
        path: p.pictures.split or p.masks.split
        for p in chosen
        for path in p.pictures.by_key.values()
    }
    samples = [
        Sample(path, tree.files[path], split_of[path], mask=files[mask], mask_name=mask)
        for path, mask in sorted(mask_of.items())
        if mask in files
    ]
    for path, mask in mask_of.items():
        if mask not in files:
            tree.ledger.skip(path, f"its mask {mask} is unusable")
    for mask in sorted(
        {p for pair in chosen for p in pair.masks.by_key.values()} - set(mask_of.values())
    ):
        tree.ledger.lose_picture(mask, "its image is missing from the source")
    if bare := sorted(split_of.keys() - mask_of.keys()):
        tree.ledger.note(f"Left out {counted(len(bare), 'image')} without a mask.")
        for path in bare:
            tree.ledger.fault(path, f"it has no mask in {where}")
    masked_splits = {sample.split for sample in samples}
    rest = series_of([p for p in tree.pictures if p not in all_masks and p not in split_of])
    for series in _unlabelled(rest, masked_splits):
        tree.ledger.note(f"The {series.split} split has no masks, so its images are unlabelled.")
        samples += [Sample(path, tree.files[path], series.split) for path in series.by_key.values()]
    return Scan(
        samples,
        "semantic_segmentation",
        "masks",
        list(legend.names.values()),
        legend.names,
        mask_style=legend.style,
        labels_from=f"the masks {where}{naming}",
        unclaimed="neither an image with a mask, nor one of the masks that were chosen",
    )


def _class_lists(
    tree: Tree, masks: Collection[str]
) -> tuple[ClassList | None, dict[str, ClassList]]:
    """The list for all masks; and where they differ, the own list of each that has one."""
    listed, own = class_lists.find(tree), class_lists.nearest(tree, masks)
    paths = {one.path for one in own.values()}
    has_list_for_all = listed is not None and listed.path not in paths
    # Below a list for all, a file such as train/labels.txt is probably something else.
    if not own or (has_list_for_all and len(paths) < max(2, len(own))):
        return listed, {}
    lists = [dataclasses.replace(one, path="") for one in own.values()]
    if not has_list_for_all and lists.count(lists[0]) == len(lists):
        return next(iter(own.values())), {}
    return listed if has_list_for_all else None, own


def _translated(
    tree: Tree, files: Mapping[str, Picture], own: Mapping[str, ClassList], listed: ClassList | None
) -> tuple[values.Legend, dict[str, Picture]]:
    """The classes of all the lists, in the order of `listed`, and the masks with their ids."""
    by_list = collections.defaultdict(list)
    for mask in files:
        if mask in own:
            by_list[own[mask].path].append(mask)
        else:
            tree.ledger.lose_picture(mask, "it lacks the class list that each other mask has")
    legends = {}
    for path, masks in by_list.items():
        one, where = own[masks[0]], some(masks, 1)
        try:
            found = values.legend(tree, [files[m] for m in masks], where, one, None)
            if found.style == "colours" and not one.colours:
                raise DatasetError(f"{path} does not name its colours. Save it with class ids.")
        except DatasetError as error:
            for mask in masks:
                tree.ledger.lose_picture(mask, str(error).rstrip("."))
        else:
            legends.update(dict.fromkeys(masks, found))
    used = dict.fromkeys(name for one in legends.values() for name in one.names.values())
    ordered = [name for name in (listed.names if listed else ()) if name in used]
    background = names.background_in(used)
    classes = list(
        dict.fromkeys([*filter(None, [background]), *ordered, *names.sorted_classes(used)])
    )
    tree.ledger.note("The masks have class lists of their own, so their ids were matched by name.")
    return values.Legend("ids", dict(enumerate(classes))), {
        mask: RenumberedMask(files[mask], one.style, ids_by_name(one.names, classes), tree.limits)
        for mask, one in legends.items()
    }


def _unlabelled(rest: list[Series], masked_splits: set[str | None]) -> list[Series]:
    """Not a model's output, which lies beside test images under their names."""
    found = [s for s in rest if s.split and s.split not in masked_splits and not s.is_called_mask]
    kept = []
    for series in found:
        by_key = {
            k: p for k, p in series.by_key.items() if not re.search("predict|result", p, re.I)
        }
        kept.append(Series(series.folder, series.affix, series.suffix, by_key))
    return kept


def one_kind(pairs: Sequence[Pair], wanted: str | None, *, of_objects: bool = False) -> list[Pair]:
    """Where images have several masks each, those that hold classes, or else objects."""
    if wanted is not None:
        chosen = named_by(pairs, wanted)
        if not chosen:
            raise LayoutError(
                f"label_column={wanted!r} is part of no folder of masks. There are "
                f"{some(dict.fromkeys(str(pair.masks) for pair in pairs))}.",
                _choices(pairs),
            )
        pairs = chosen
    # Those that are called masks outrank other flat images that happen to pair up.
    pairs = [pair for pair in pairs if pair.masks.is_called_mask] or pairs
    plain = [pair for pair in pairs if not vocabulary.NOT_CLASS_MASKS.search(_kind(pair))]
    if of_objects:
        plain = [pair for pair in pairs if vocabulary.OBJECT_MASKS.search(_kind(pair))] or plain
    by_pictures = collections.defaultdict(list)
    for pair in plain or pairs:
        by_pictures[pair.pictures].append(pair.masks)
    for pictures, kinds in by_pictures.items():
        keys = [key for masks in kinds for key in shared_keys(pictures, masks)]
        if len(set(keys)) < len(keys):
            raise LayoutError(
                f"The images {pictures} have several masks each: {some(kinds)}.",
                _choices(pairs),
            )
    return plain or list(pairs)


def named_by(pairs: Sequence[Pair], wanted: str) -> list[Pair]:
    """By any part of their folder and affix, or else by some of those words."""
    found = [pair for pair in pairs if names.fold(wanted) in names.fold(str(pair.masks))]
    words = set(names.words(wanted))
    return found or [p for p in pairs if words and words <= set(names.words(str(p.masks)))]


def _choices(pairs: Sequence[Pair]) -> list[dict[str, object]]:
    """For each kind of mask, one word if that is enough."""
    found: list[dict[str, object]] = []
    for kind in dict.fromkeys(map(_kind, pairs)):
        telling = (w for w in kind.split() if set(map(_kind, named_by(pairs, w))) == {kind})
        found.append({"label_column": next(telling, kind)})
    return found


def _kind(pair: Pair) -> str:
    """What its name says of the masks, beyond what the images' says too, in any split."""
    shared = set(names.words(pair.pictures.folder))
    words = names.words(f"{pair.masks.folder} {pair.masks.affix}")
    return " ".join(word for word in words if word not in shared and not names.split_named(word))
