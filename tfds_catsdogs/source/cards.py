"""The card in each export: the class order, credit and fixes, which most formats cannot hold."""

import dataclasses
from collections.abc import Mapping, Sequence

import yaml

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.model.credit import Credit
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.source import documents
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

NAME = "dataset-card.yaml"
_FIRST_LINE = "# Written by tfds-catsdogs, which reads it again. The fixes are already applied.\n"


@dataclasses.dataclass(frozen=True)
class Card:
    task: str = ""
    classes: Sequence[str] = ()
    targets: Sequence[str] = ()
    written_as: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The spelling of each name that the format could not hold as it is."""
    credit: Credit = dataclasses.field(default_factory=Credit)
    fixes: Sequence[str] = ()
    model_labelled: Sequence[str] | str = ()
    """The word all, or the exported names of the images whose labels came from a model."""

    def text(self) -> str:
        fields = _without_blanks(dataclasses.asdict(self))
        return _FIRST_LINE + yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=200)

    def applied_to(self, scan: Scan) -> Scan:
        """Classes that were added since the export come last."""
        if self.model_labelled:
            scan = self._with_model_marks(scan)
        if self.targets and len(self.targets) == len(scan.target_names):
            scan = dataclasses.replace(scan, target_names=self.targets)
        if not self.classes or not TASKS[scan.task].has_classes or scan.mask_values:
            return dataclasses.replace(scan, credit=self.credit)
        real = {names.class_name(written): name for name, written in self.written_as.items()}
        samples = [
            dataclasses.replace(
                sample,
                labels=tuple(real.get(label, label) for label in sample.labels),
                objects=tuple(
                    dataclasses.replace(found, label=real.get(found.label, found.label))
                    for found in sample.objects
                ),
            )
            for sample in scan.samples
        ]
        found = [real.get(name, name) for name in scan.class_names or ()]
        found += names.sorted_classes(name for sample in samples for name in sample.classes)
        # After a rename the old name is gone, and must not come back as an empty class.
        is_edited = not set(found) <= set(self.classes)
        kept = [name for name in self.classes if name in found or not is_edited]
        classes = list(dict.fromkeys([*kept, *found]))
        return dataclasses.replace(scan, samples=samples, class_names=classes, credit=self.credit)

    def _with_model_marks(self, scan: Scan) -> Scan:
        index = PictureIndex(sample.name for sample in scan.samples)
        is_all = self.model_labelled == "all"
        marked = set(index.paths if is_all else map(index.get, map(str, self.model_labelled)))
        samples = [dataclasses.replace(s, is_model_labelled=s.name in marked) for s in scan.samples]
        return dataclasses.replace(scan, samples=samples)


def _without_blanks(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_blanks(part) for key, part in value.items() if part}
    return list(value) if isinstance(value, tuple) else value


def take_from(tree: Tree) -> Card | None:
    """Reads the source's card, if it has one, and hides it from the readers."""
    paths = [path for path in tree.files if path.rpartition("/")[2] == NAME]
    if len(paths) != 1 or not tree.head(paths[0], 30).startswith(_FIRST_LINE[:26].encode()):
        return None
    try:
        fields = dict(documents.read_yaml(tree, paths[0]))
        credit = Credit.from_json(fields.pop("credit", {}))
        card = Card(**fields, credit=credit)
        is_list = all(isinstance(part, list | tuple) for part in (card.classes, card.targets))
        if not is_list or not isinstance(card.written_as, dict):
            raise TypeError("classes and targets are lists")
    except (TypeError, ValueError, AttributeError) as error:
        raise Fault(f"it is no card of an export ({error})", paths[0]) from error
    tree.hide(paths)
    return card
