"""The card in each export: the task, splits, class order and credit, which most formats lack."""

import dataclasses
import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.model.credit import Credit
from tfds_catsdogs.model.samples import TaskName
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import field
from tfds_catsdogs.source.tree import Tree

NAME = "dataset-card.yaml"
_MARK = "# Written by tfds-catsdogs"
_FIRST_LINE = f"{_MARK}, which reads it again. The fixes are already applied.\n"


@dataclasses.dataclass(frozen=True)
class Card:
    task: TaskName | None = None
    splits: Sequence[str] = ()
    """Earlier releases did not list them, nor the keypoints."""
    classes: Sequence[str] = ()
    targets: Sequence[str] = ()
    keypoints: Sequence[str] = ()
    keypoint_flips: Mapping[str, Sequence[int]] = dataclasses.field(default_factory=dict)
    written_as: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The spelling of each name that the format could not hold as it is."""
    credit: Credit = dataclasses.field(default_factory=Credit)
    fixes: Sequence[str] = ()
    notes: Sequence[str] = ()
    """What the export lost or changed."""
    model_labelled: Sequence[str] | str = ()
    """The word all, or the exported names of the images whose labels came from a model."""
    folder: str = ""
    """Where it was found in a source: empty, or ending in a slash."""

    def text(self) -> str:
        every = {key: _without_blanks(value) for key, value in dataclasses.asdict(self).items()}
        fields = {key: value for key, value in every.items() if value}
        return _FIRST_LINE + yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=200)

    def as_written(self, own_names: Sequence[str]) -> list[str]:
        return [self.written_as.get(name, name) for name in own_names]


def _without_blanks(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_blanks(part) for key, part in value.items() if part}
    return list(value) if isinstance(value, tuple | list) else value


def take_from(tree: Tree) -> Card | None:
    """Reads the source's card, if it has one, and hides it from the readers."""
    paths = [path for path in tree.files if posixpath.basename(path) == NAME]
    if len(paths) != 1 or not text.glance(tree, paths[0]).lstrip().startswith(_MARK):
        return None
    path = paths[0]
    try:
        fields = documents.parse_yaml(tree, path, text.read_text(tree, path))
        card = _card(fields or {}, path.removesuffix(NAME))
    except Fault as fault:
        cause = f"{fault.cause} (correct it, or delete it to read the files without it)"
        raise Fault(cause, path, fault.line) from fault
    known = {one.name for one in dataclasses.fields(Card)} - {"folder"}
    if unknown := [key for key in fields or () if key.strip().lower() not in known]:
        tree.ledger.note(f"These keys of {path} were not used: {some(unknown)}.")
    tree.hide(paths)
    return card


def _card(fields: object, folder: str) -> Card:
    task = field(fields, "task", str, "").lower() or None
    if task and task not in TASKS:
        raise Fault(f"'task' is {text.brief(task)}, which is none of {', '.join(TASKS)}")
    flips, spellings = _mapping(fields, "keypoint_flips"), _mapping(fields, "written_as")
    is_all = field(fields, "model_labelled", default=None) == "all"
    return Card(
        task=task,
        splits=_texts(fields, "splits"),
        classes=names.class_list(_texts(fields, "classes")),
        targets=_texts(fields, "targets"),
        keypoints=_texts(fields, "keypoints"),
        keypoint_flips={name: list(map(text.whole_number, _texts(flips, name))) for name in flips},
        written_as={name: field(spellings, name, str) for name in spellings},
        credit=_credit(_mapping(fields, "credit")),
        model_labelled="all" if is_all else _texts(fields, "model_labelled"),
        folder=folder,
    )


def _mapping(fields: object, key: str) -> dict[str, Any]:
    return field(fields, key, dict) if field(fields, key, default="") else {}


def _texts(fields: object, key: str) -> list[str]:
    listed = field(fields, key, list) if field(fields, key, default="") else []
    for number, value in enumerate(listed, 1):
        if not isinstance(value, str):
            raise Fault(f"entry {number} of {key!r} is not text, and may need quotes around it")
    return listed


def _credit(fields: dict[str, Any]) -> Credit:
    sources = _mapping(fields, "sources")
    keys = {one.name for one in dataclasses.fields(Credit)} - {"sources"}
    if unknown := fields.keys() - keys - {"sources"}:
        raise Fault(f"a credit has no {min(unknown)!r}, only {', '.join(sorted(keys))}")
    return Credit(
        **{key: field(fields, key, str, "") for key in keys},
        sources={name: _credit(_mapping(sources, name)) for name in sources},
    )
