"""`export`."""

import pathlib
from collections.abc import Sequence
from typing import Literal, Unpack, cast

from tfds_catsdogs.base import names
from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import notice, warn
from tfds_catsdogs.export import FORMATS
from tfds_catsdogs.export.destination import require_free, staged
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.model.options import ExportOptions, OpenOptions, Path, ReadOptions
from tfds_catsdogs.model.tasks.task import LabelMode
from tfds_catsdogs.preparing import Dataset, open_dataset
from tfds_catsdogs.source import cards
from tfds_catsdogs.store.dataset import Split

ExportName = Literal["npz", "folders", "tfrecord", "coco", "yolo", "voc", "cvat", "masks", "csv"]
_OTHER_NAMES = {"mask": "masks", "folder": "folders", "tfrecords": "tfrecord"}


@spelled_out
def export(
    builder: Dataset,
    path: Path,
    format: ExportName | None = None,
    *,
    split: Split | Sequence[Split] | None = None,
    label_mode: Literal["auto"] | LabelMode = "auto",
    raw: bool = False,
    **options: Unpack[ExportOptions],
) -> pathlib.Path:
    """Writes a dataset for other tools, with its splits, class order, fixes and credit.

    The export appears complete or not at all. If the format cannot hold the task, it is refused.
    Any smaller loss is printed, and recorded in the export's `dataset-card.yaml`.

    Args:
      builder: A builder, a source, or the name of a built dataset. The options from `data_dir` on
        say how a source is built.
      path: A folder that is new or empty; for `"npz"`, a new file. Nothing is overwritten.
      format: `"folders"`, `"csv"`, `"coco"`, `"yolo"`, `"voc"`, `"cvat"`, `"masks"`, `"tfrecord"`
        or `"npz"`. Default: `"npz"` if the path ends in `.npz`, and otherwise `"folders"`.
      split: The split or slice to export, or a list of them. Default: all splits.
      label_mode: For `"npz"`, the form of the targets, as in `keras_dataset`.
      raw: For `"tfrecord"`, whether to write uint8 pixels instead of JPEG or PNG.
      **options

    Returns:
      The path of the export.

    Example:
      >>> sorted(path.name for path in export("pets/", "table/", format="csv").glob("*.csv"))
      ['labels.csv']
    """
    target = pathlib.Path(path).expanduser()
    kind = checked_format(format, target)
    splits = split if isinstance(split, list | tuple | None) else [split]
    write(job_for(builder, kind, splits, label_mode, raw, cast(OpenOptions, options)), kind, target)
    return target


def checked_format(given: str | None, target: pathlib.Path) -> str:
    """Before any building, so that a mistake costs no time."""
    require_free(target)
    name = str(given or ("npz" if target.suffix == ".npz" else "folders")).lower()
    return choice("format", _OTHER_NAMES.get(name, name), FORMATS)


def job_for(
    dataset: Dataset,
    kind: str,
    splits: Sequence[Split] | None,
    label_mode: Literal["auto"] | LabelMode,
    raw: bool,
    options: OpenOptions,
) -> Job:
    reading: ReadOptions = {"label_mode": label_mode}
    options = options.copy()
    # Arrays are sized as they are read, so they need no build of their own.
    if kind == "npz" and options.get("storage") != "raw":
        reading["image_size"] = options.pop("image_size", None)
        reading["color_mode"] = options.pop("color_mode", None)
    stored = open_dataset(dataset, options)
    checked = dict.fromkeys(stored.checked_split(split) for split in splits or stored.splits)
    for split in checked:
        if not stored.count(split):
            warn(f"{split} of {stored.name} has no images, so nothing is exported for it.")
    return Job(stored, list(checked), reading, raw)


def write(job: Job, kind: str, target: pathlib.Path) -> str:
    if names.has_archive_suffix(target.name) and kind != "npz":
        notice(f"{target} will be a folder, not an archive. Zip it afterwards if you need one.")
    with staged(target) as path:
        job.note_lost_divisions()
        code = FORMATS[kind].write(job, path)
        job.note_losses()
        if path.is_dir():
            (path / cards.NAME).write_text(job.card().text(), "utf-8")
        return code
