"""A `Preprocessing` as a JSON file. Reading one runs no code that the file names."""

import dataclasses
import inspect
import json
import pathlib
import sys
from typing import Any

import numpy as np

from tfds_catsdogs.adapter.like import SAVED_OPTIONS, Preprocessing
from tfds_catsdogs.augment.tensor_functions import is_preprocessing, name_of
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import failure_text, writable, write_errors
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.loading.patches import Crop
from tfds_catsdogs.loading.resizing import Resize
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.source.text import unicode_text

VERSION = 1
_MARK = "tfds_catsdogs_preprocessing"
_MOST_BYTES = 16 << 20
_RESIZING = (
    "height", "width", "interpolation", "antialias", "crop_to_aspect_ratio",
    "pad_to_aspect_ratio", "fill_value",
)  # fmt: skip
_REMEDY = "Give what save_preprocessing wrote, or the training dataset itself."


def write(preprocessing: Preprocessing, path: Path) -> pathlib.Path:
    if not (model := preprocessing.model):
        raise DatasetError(
            "This dataset has no labels, so it knows no task or classes. Save the one that the "
            "model was trained on."
        )
    for name in preprocessing.left_out[:1]:
        raise _unsavable(name)
    document = {
        _MARK: VERSION,
        "dataset": {**vars(model), "task": model.task.name},
        "options": preprocessing.options,
        "channels_first": preprocessing.channels_first,
        "batch_size": preprocessing.batch_size,
        "steps": list(map(_described, preprocessing.steps)),
        "doubts": preprocessing.doubts,
    }
    text = json.dumps(document, indent=2, ensure_ascii=False, default=_plain)
    with write_errors(f"{path} cannot be written", "Choose another place."):
        target = writable(path, _is_ours)
        target.write_text(text + "\n", "utf-8", newline="\n")
    return target


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(type(value).__name__)


def _is_ours(path: pathlib.Path) -> bool:
    with path.open("rb") as file:
        return _MARK.encode() in file.read(100)


def _unsavable(name: str) -> DatasetError:
    return DatasetError(
        f"{name} in augment cannot be saved. If it only augments, save a dataset without it: "
        "save_preprocessing(keras_dataset(builder, like=train), path). If the model needs it, do "
        "the same, and give it to predict as augment=."
    )


def _described(step: Any) -> dict[str, object]:
    keras = sys.modules.get("keras")
    if isinstance(step, Crop | Resize):
        return {"kind": type(step).__name__.lower(), **dataclasses.asdict(step)}
    if keras and type(step) is keras.layers.Resizing:
        config = step.get_config()
        return {"kind": "keras_resizing", **{key: config[key] for key in _RESIZING}}
    if is_preprocessing(step):
        application = step.__module__.rpartition(".")[2]
        if _preprocess_input(application) is step:
            return {"kind": "preprocess_input", "application": application}
    elif hasattr(step, "transforms"):
        return {"kind": "albumentations", "transforms": list(map(_transform, step.transforms))}
    raise _unsavable(name_of(step))


def _preprocess_input(application: str) -> object:
    import keras

    return getattr(getattr(keras.applications, application, None), "preprocess_input", None)


def _transform(part: Any) -> dict[str, object]:
    from tfds_catsdogs.augment.albumentations_kinds import repeatable_kind

    taken = inspect.signature(type(part)).parameters  # The library also lists those of its bases.
    given = {key: value for key, value in part.get_transform_init_args().items() if key in taken}
    try:
        arguments = json.loads(json.dumps(given, default=_plain))
    except TypeError:
        arguments = None
    if arguments is None or type(part) is not repeatable_kind(name_of(part)):
        raise _unsavable(name_of(part))
    return {**arguments, "name": name_of(part), "p": 1}


def read(path: Path) -> Preprocessing:
    try:
        with pathlib.Path(path).expanduser().open("rb") as file:
            document = json.loads(unicode_text(file.read(_MOST_BYTES)))
        version = int(document[_MARK])
    except OSError as error:
        raise DatasetError(
            f"like: {path} cannot be read: {failure_text(error)}. {_REMEDY}"
        ) from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise DatasetError(f"like: {path} is no preprocessing file. {_REMEDY}") from None
    if version > VERSION:
        raise DatasetError(f"like: a later release wrote {path}. Upgrade tfds-catsdogs.")
    try:
        return _restored(document)
    except ImportError as error:
        raise DatasetError(f"like: {path} needs {error.name}. Install it with pip.") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise DatasetError(f"like: {path} is damaged: {cause}. Save it again.") from None


def _restored(document: dict[str, Any]) -> Preprocessing:
    model, options = _with_tuples(document["dataset"]), _with_tuples(document["options"])
    model.update(task=TASKS[model["task"]], value_ranges=_with_tuples(model["value_ranges"]))
    if odd := sorted((options.keys() - {"label_mode"}) ^ set(SAVED_OPTIONS)):
        raise KeyError(some(odd))
    return Preprocessing(
        model=Learnt(**model),
        options=options,
        channels_first=bool(document["channels_first"]),
        steps=[_step(**_with_tuples(step)) for step in document["steps"]],
        left_out=(),
        doubts=document["doubts"],
        batch_size=document["batch_size"],
    )


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(one) if isinstance(one, list) else one for key, one in fields.items()}


def _step(kind: str, **fields: Any) -> object:
    if kind == "crop":
        return Crop(**fields)
    if kind == "resize":
        return Resize(**fields)
    if kind == "keras_resizing":
        import keras

        return keras.layers.Resizing(**fields)
    if kind == "preprocess_input":
        if not (function := _preprocess_input(fields["application"])):
            raise KeyError(fields["application"])
        return function
    if kind != "albumentations":
        raise KeyError(kind)
    import albumentations

    from tfds_catsdogs.augment.albumentations_kinds import repeatable_kind

    parts = []
    for arguments in map(_with_tuples, fields["transforms"]):
        if not (made_by := repeatable_kind(name := arguments.pop("name"))):
            raise KeyError(name)
        parts.append(made_by(**arguments))
    return albumentations.Compose(parts)
