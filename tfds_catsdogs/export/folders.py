"""A folder for each split and class.

Keras, torchvision and Ultralytics number the folders of each split on their own, in text order.
"""

import pathlib
from collections.abc import Mapping, Sequence

from tfds_catsdogs.base.messages import some
from tfds_catsdogs.export import hugging_face
from tfds_catsdogs.export.file_names import Namer, safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter
from tfds_catsdogs.source import cards


def write(job: Job, path: pathlib.Path) -> str:
    metadata = write_splits(job, path, {split: safe(str(split)) for split in job.splits})
    if _mislead_imagefolder(job):
        for split, rows in metadata.items():
            rows.write(path / safe(str(split)), "label")
    return ""


def write_splits(
    job: Job, path: pathlib.Path, split_folders: Mapping[str, str], unlabelled_suffix: str = ""
) -> dict[str, hugging_face.Metadata]:
    """Unlabelled images lie loose in the folder of their split's name and `unlabelled_suffix`."""
    job.require_one_label()
    stored = job.stored
    if stored.task.has_objects:
        job.note("Class folders hold no boxes, so only each image's class is exported.")
    elif not stored.task.has_one_label:
        job.note("Class folders hold no tags, so each image's one tag becomes its class.")
    namer, pictures = Namer(), PictureWriter(job, path)
    class_folders = job.writable_names(stored.class_names, lambda name: namer.unused(safe(name)))
    _warn_of_other_ids(job, class_folders)
    metadata, empty = {}, []
    for split, folder in split_folders.items():
        metadata[split] = hugging_face.Metadata(stored)
        for example in stored.examples(split):
            if labels := example.targets.labels:
                picture = pictures.write(f"{folder}/{class_folders[labels[0]]}", example)
            else:
                picture = pictures.write(folder + unlabelled_suffix, example)
                where = f"the file lies directly in {folder}{unlabelled_suffix}, in no class folder"
                job.lose("unlabelled image", where)
            metadata[split].add(picture, example)
        empty += _add_missing(path, folder, class_folders)
    if empty:
        job.note(
            f"These class folders are empty, and keep the ids alike in all splits: {some(empty)}. "
            "torchvision's ImageFolder needs allow_empty=True for them."
        )
    return metadata


def _add_missing(path: pathlib.Path, folder: str, class_folders: Sequence[str]) -> list[str]:
    """A split without any label gets none."""
    missing = [f"{folder}/{name}" for name in class_folders if not (path / folder / name).is_dir()]
    if len(missing) == len(class_folders):
        return []
    for name in missing:
        (path / name).mkdir()
        (path / name / ".keep").touch()  # Git and object stores drop empty folders.
    return missing


def _warn_of_other_ids(job: Job, class_folders: Sequence[str]) -> None:
    for number, name in enumerate(sorted(class_folders)):
        if name != class_folders[number]:
            job.warn(
                "Keras, torchvision and Ultralytics number class folders in text order, so they "
                f"give {name!r} the id {number}, and this dataset gives it "
                f"{class_folders.index(name)}. Match their results by class name, not by id. "
                f"{cards.NAME} lists the dataset's order."
            )
            return


def _mislead_imagefolder(job: Job) -> bool:
    """Whether Hugging Face would take other ids, splits or no labels from the folders alone."""
    stored, classes = job.stored, job.stored.class_names
    parts = [part for split in job.splits for part in stored.statistics(split)]
    used = {path.split("/")[1] for path in job.image_paths.values()}
    return (
        len(classes) < 2
        or sorted(used) != classes
        or any(part.unlabelled for part in parts)
        or any(hugging_face.SPLIT_WORD.search(name) or name[:2] == "__" for name in classes)
    )
