"""The few lines that tell a person what a build holds and how to load it."""

from collections.abc import Sequence

from tfds_catsdogs.base import number_text
from tfds_catsdogs.base.ledger import OUTCOMES, FileOutcomes
from tfds_catsdogs.base.messages import Spelling, counted, printable
from tfds_catsdogs.model.manifest import Manifest, SplitStatistics
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import Directory
from tfds_catsdogs.store.finding import versions_of

_MOST_CLASSES = 20
_MOST_FILES = 5


def load_function(file_format: str | None) -> str:
    """`tfds.load` cannot read ArrayRecord."""
    return "tfds.data_source" if file_format == "array_record" else "tfds.load"


def load_call(directory: Directory) -> str:
    origin = directory.origin()
    data_dir = f"data_dir={directory.root!r}"
    function = load_function(origin.request.file_format if origin else None)
    is_older = versions_of(directory.folder)[-1:] not in ([], [directory.current.name])
    if not origin or is_older or origin.request.max_examples_per_split is not None:
        stored = f"{directory.name.partition(':')[0]}:{directory.current.name}"
        return f"{function}({stored!r}, {data_dir})"
    arguments = dict(origin.request.options)
    name = directory.folder.name
    if name != "default" and "source" not in arguments and not name.startswith("default-"):
        return f"{function}({directory.name!r}, {data_dir})"
    if origin.config_format:
        arguments["file_format"] = origin.config_format
    if origin.config_name:
        arguments["config"] = name
    options = f"builder_kwargs={arguments!r}, " if arguments else ""
    return f"{function}({directory.folder.parent.name!r}, {options}{data_dir})"


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    """Aligns a table: the first column left, the others right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]


def what_it_holds(manifest: Manifest) -> str:
    if manifest.task.has_classes:
        return counted(len(manifest.class_names), "class")
    return counted(len(manifest.target_names), "target")


def target_range(split: SplitStatistics, number: int) -> str:
    if not split.target_ranges:
        return "-"
    least, _, most = split.target_ranges[number]
    return f"{number_text.exact(least)} to {number_text.exact(most)}"


def pixel_text(split: SplitStatistics, number: int) -> str:
    count = split.class_pixels[number]
    return f"{count:,} ({count / max(sum(split.class_pixels), 1):.1%})"


def count_rows(manifest: Manifest) -> list[list[object]]:
    splits = manifest.splits.values()
    class_names = manifest.class_names
    task = manifest.task
    heading = "objects of class" if task.has_objects else "class" if task.has_classes else "target"
    rows: list[list[object]] = [[heading, *manifest.splits]]
    for number, name in enumerate(class_names[:_MOST_CLASSES]):
        rows.append([f"{number} {name[:40]}", *(split.class_counts[number] for split in splits)])
    if len(class_names) > _MOST_CLASSES:
        rest = (sum(split.class_counts[_MOST_CLASSES:]) for split in splits)
        rows.append([f"({len(class_names) - _MOST_CLASSES} more)", *rest])
    for number, name in enumerate(manifest.target_names[:_MOST_CLASSES]):
        rows.append([name[:40], *(target_range(split, number) for split in splits)])
    if any(split.unlabelled for split in splits):
        label = "(unlabelled)" if task.may_be_unlabelled else "(images with none)"
        rows.append([label, *(split.unlabelled for split in splits)])
    rows.append(["images", *(split.examples for split in splits)])
    if all(split.class_pixels for split in splits):
        rows.append(["pixels of class", *[""] * len(splits)])
        for number, name in enumerate(class_names[:_MOST_CLASSES]):
            rows.append([f"{number} {name[:40]}", *(pixel_text(split, number) for split in splits)])
    return rows


def file_lines(files: FileOutcomes) -> list[str]:
    lines = [", ".join(f"{len(files[kind])} {kind}" for kind in OUTCOMES)]
    for kind in OUTCOMES:
        shown = files[kind][: _MOST_FILES if kind == "skipped" else 2]
        lines += [printable(f"  {kind} {entry['path']}: {entry['reason']}") for entry in shown]
    if len(lines) - 1 < sum(len(files[kind]) for kind in OUTCOMES):
        lines.append("  `tfds-catsdogs report` lists them all.")
    return lines


def describe(
    name: str, manifest: Manifest, files: FileOutcomes, spelled: Spelling = str
) -> list[str]:
    total = sum(split.examples for split in manifest.splits.values())
    sentences = [
        *([f"Labels: {manifest.labels_from}."] if manifest.labels_from else []),
        *filter(None, [manifest.model_labelled_text]),
        *([f"Splits: {manifest.splits_from}."] if manifest.splits_from else []),
        *file_lines(files),
        *(printable(f"Note: {note}") for note in manifest.notes),
    ]
    return [
        f"{name}: {counted(total, 'image')}, {what_it_holds(manifest)}, "
        f"{manifest.task.title} ({printable(manifest.layout)})",
        *(f"  {line}" for line in columns(count_rows(manifest))),
        *map(spelled, sentences),
    ]


def build_summary(dataset: StoredDataset, spelled: Spelling = str) -> str:
    lines = describe(dataset.name, dataset.manifest, dataset.outcomes(), spelled)
    if directory := dataset.directory:
        package = dataset.info.module_name.partition(".")[0]
        first = "" if package == "__main__" else f", after `import {package}`,"
        lines += [f"Load it{first} with:", f"  {load_call(directory)}"]
    return "\n".join(map(printable, lines))
