"""Recognises an export's format, and explains itself when it cannot."""

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.annotations.common import Match
from tfds_catsdogs.source.tree import Tree
from tfds_roboflow.credit import README_FILES
from tfds_roboflow.layouts import FORMATS


def _matches(tree: Tree) -> dict[str, Match]:
    """Of the annotated formats that left some trace. Class folders are only a last resort."""
    matches = {name: module.detect(tree) for name, module in FORMATS.items() if name != "folder"}
    return {name: match for name, match in matches.items() if match.found}


def _has_readme(tree: Tree) -> bool:
    return bool(tree.with_name(*README_FILES))


def confidence(tree: Tree) -> int:
    if _has_readme(tree):
        return 3
    matches = _matches(tree)
    matches.pop("tfrecord", None)  # Without Roboflow's README these are anybody's records.
    if any(match.is_telling for match in matches.values()):
        return 3
    return 0


def whole_formats(tree: Tree) -> list[str]:
    return [name for name, match in _matches(tree).items() if not match.lacks]


def detect(tree: Tree) -> str:
    matches = _matches(tree)
    whole = [name for name, match in matches.items() if not match.lacks]
    if len(whole) == 1:
        return whole[0]
    if whole:
        found = "".join(f"\n  {name}: {some(matches[name].found, 2)}" for name in whole)
        raise DatasetError(
            f"{tree.title} is ambiguous: it holds annotations in several formats. Choose one with "
            f"format=.{found}"
        )
    folder = FORMATS["folder"].detect(tree)
    if not folder.lacks and not any(match.is_telling for match in matches.values()):
        return "folder"
    near = "".join(
        f"\n  {name}: found {some(match.found, 2)}, but it lacks {match.lacks}"
        for name, match in {**matches, "folder": folder}.items()
        if match.found and match.lacks
    )
    raise DatasetError(
        f"{tree.title} is in no format that can be recognised (found: {tree.contents()})."
        + (f" Near matches:{near}\n" if near else " ")
        + f"Download the export again, or name one with format=: {', '.join(FORMATS)}."
    )
