"""From what the user gives as `model=` to a function from pictures to vectors."""

import dataclasses
import functools
import hashlib
import importlib
import os
import pathlib
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, size_text
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.model.samples import Size

Model = Path | Callable[[np.ndarray], object]

_NAMED = {"dinov2-small": "facebook/dinov2-small", "dinov2-base": "facebook/dinov2-base"}
_FILES = ("config.json", "model.safetensors")
_USUAL_SIZE = (224, 224)
# A third of the time that 224 takes, with the same findings. At 112 a tenth of them are false.
_DINO_SIZE = (168, 168)
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
_INSTALL = "In a clone of tfds-catsdogs, run `pip install '.[embeddings]'`."


@dataclasses.dataclass(frozen=True)
class Embedder:
    title: str
    identity: str
    """Under which its vectors are remembered; empty if nothing tells it from another."""
    load: Callable[[], tuple[Size, Callable[[np.ndarray], Any]]]
    """Its input size, and a function of float32 batches in 0..255. Called only if needed."""


def from_the_extra(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise DatasetError(
            f"model= needs {name}, which cannot be imported ({error}). {_INSTALL}"
        ) from error


def embedder_of(model: object) -> Embedder:
    if isinstance(model, str | os.PathLike):
        return _stored(model)
    if hasattr(model, "get_weights") and hasattr(model, "predict_on_batch"):
        return _of_keras(model)
    if not callable(model):
        raise DatasetError(
            f"model={model!r} is not valid. Give 'dinov2-small', a folder, a Keras model or a "
            "callable."
        )
    return Embedder(getattr(model, "__name__", "the callable"), "", lambda: (_USUAL_SIZE, model))


def _of_keras(model: Any) -> Embedder:
    digest = hashlib.sha256()
    for weight in model.weights:
        digest.update(np.asarray(weight).tobytes())
    # Names are numbered anew for each model that a process makes.
    layers = re.sub(r"_\d+\b|\d{9,}", "", repr([_config(layer) for layer in model.layers]))
    shape = getattr(model, "input_shape", None)
    size = shape[1:3] if isinstance(shape, tuple) and len(shape) == 4 and all(shape[1:3]) else None
    digest.update(f"{layers} {size}".encode())
    identity = digest.hexdigest() if model.weights else ""
    return Embedder(model.name, identity, lambda: (size or _USUAL_SIZE, model.predict_on_batch))


def _config(layer: Any) -> object:
    try:
        return layer.get_config()
    except NotImplementedError:
        return type(layer).__name__


def _stored(given: Path) -> Embedder:
    path = pathlib.Path(given).expanduser()
    if path.suffix == ".keras" and path.is_file():
        return _of_keras(importlib.import_module("keras").saving.load_model(path, compile=False))
    if path.is_dir():
        states = sorted((p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in path.iterdir())
        return Embedder(path.name, f"{path.resolve()} {states}", functools.partial(_backbone, path))
    name = os.fspath(given)
    if name not in _NAMED and not re.fullmatch(r"hf://[\w.-]+/[\w.-]+", name):
        raise DatasetError(
            f"model={name!r} is no folder or .keras file, and no known name. Choose from "
            f"{', '.join(_NAMED)}, or give 'hf://owner/name'."
        )
    repository = _NAMED.get(name, name.removeprefix("hf://"))

    def load() -> tuple[Size, Callable[[np.ndarray], Any]]:
        from_the_extra("keras_hub")  # Before a download that could not be used.
        return _backbone(_downloaded(repository))

    return Embedder(name, f"{repository} {_DINO_SIZE}", load)


def _downloaded(repository: str) -> pathlib.Path:
    hub = from_the_extra("huggingface_hub")
    cached = [hub.try_to_load_from_cache(repository, name) for name in _FILES]
    if all(isinstance(path, str) for path in cached):
        return pathlib.Path(cached[0]).parent
    try:
        size = hub.get_hf_file_metadata(hub.hf_hub_url(repository, _FILES[1])).size
        notice(f"Downloading {repository} from Hugging Face, once: {size_text(size or 0)}.")
        paths = [hub.hf_hub_download(repository, name) for name in _FILES]
    except Exception as error:  # Its client's errors have no common base.
        raise DatasetError(
            f"{repository} cannot be fetched from Hugging Face ({str(error)[:200]}). "
            f"Check the network; or get its {' and '.join(_FILES)} elsewhere, and give their "
            "folder."
        ) from error
    return pathlib.Path(paths[0]).parent


def _backbone(folder: pathlib.Path) -> tuple[Size, Callable[[np.ndarray], Any]]:
    """A Hugging Face or KerasHub folder. Such models take ImageNet's normalisation."""
    keras_hub = from_the_extra("keras_hub")
    try:
        is_dino = "dinov2" in (folder / _FILES[0]).read_text("utf-8").lower()
        size = _DINO_SIZE if is_dino else _USUAL_SIZE
        backbone = keras_hub.models.Backbone.from_preset(str(folder), image_shape=(*size, 3))
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise DatasetError(
            f"{folder} holds no model that KerasHub can load ({error}). Give a folder with "
            f"{' and '.join(_FILES)}, or load the model yourself and pass that."
        ) from error

    def embed(batch: np.ndarray) -> np.ndarray:
        inputs: Any = (batch - _MEAN) / _DEVIATION
        if isinstance(backbone.input, Mapping):
            inputs = dict.fromkeys(backbone.input, inputs)
        outputs = backbone.predict_on_batch(inputs)
        return outputs[:, 0] if outputs.ndim == 3 else outputs  # A transformer's class token.

    return size, embed
