"""From what the user gives as `model=` to a function from images to vectors."""

import dataclasses
import hashlib
import importlib
import os
import pathlib
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.reporting.models.presets import (
    DINO_SIZE,
    USUAL_SIZE,
    backbone_in,
    downloaded,
)

Model = Path | Callable[[np.ndarray], object]

# With the commits on which the documented figures were measured.
_NAMED = {
    "dinov2-small": "hf://facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "dinov2-base": "hf://facebook/dinov2-base@f9e44c814b77203eaa57a6bdbbd535f21ede1415",
}
_ADDRESS = re.compile(r"hf://([\w.-]+/[\w.-]+)(?:@([\w.-]+))?")
_PROBES = 2


@dataclasses.dataclass(frozen=True)
class Embedder:
    title: str
    identity: str
    """Under which its vectors are remembered; empty if nothing tells it from another."""
    load: Callable[[], tuple[Size, Callable[[np.ndarray], Any]]]
    """Its input size, and a function of float32 batches in 0..255. Called only if needed."""
    revision: str | None = None
    """The commit of a model from Hugging Face."""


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
    return Embedder(getattr(model, "__name__", "the callable"), "", lambda: (USUAL_SIZE, model))


def _of_keras(model: Any) -> Embedder:
    """Known by its weights and by what it makes of noise, since a layer may hide a constant."""
    shape = getattr(model, "input_shape", None)
    size = shape[1:3] if isinstance(shape, tuple) and len(shape) == 4 and all(shape[1:3]) else None
    size = size or USUAL_SIZE
    noise = np.random.RandomState(0).uniform(0, 255, (_PROBES, *size, 3)).astype(np.float32)
    digest = hashlib.sha256(f"{size}".encode())
    outputs = importlib.import_module("keras").tree.flatten(model.predict_on_batch(noise))
    for values in (*model.weights, *outputs):
        digest.update(np.asarray(values).tobytes())
    identity = digest.hexdigest() if model.weights else ""
    return Embedder(model.name, identity, lambda: (size, model.predict_on_batch))


def _stored(given: Path) -> Embedder:
    path = pathlib.Path(given).expanduser()
    if path.suffix == ".keras" and path.is_file():
        return _of_keras(importlib.import_module("keras").saving.load_model(path, compile=False))
    if path.is_dir():
        states = sorted((p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in path.iterdir())
        return Embedder(path.name, f"{path.resolve()} {states}", lambda: backbone_in(path))
    name = os.fspath(given)
    if not (address := _ADDRESS.fullmatch(_NAMED.get(name, name))):
        raise DatasetError(
            f"model={name!r} is no folder or .keras file, and no known name. Choose from "
            f"{', '.join(_NAMED)}, or give 'hf://owner/name'."
        )
    folder = downloaded(address[1], address[2])
    identity = f"{address[1]} {folder.name} {DINO_SIZE}"
    return Embedder(name, identity, lambda: backbone_in(folder), folder.name)
