"""Models in Hugging Face's or KerasHub's folders: fetches one, and feeds it its own way."""

import contextlib
import importlib
import json
import pathlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, size_text, warn
from tfds_catsdogs.model.samples import Size

USUAL_SIZE = (224, 224)
# A third of the time that 224 takes, with the same findings. At 112 a tenth of them are false.
DINO_SIZE = (168, 168)
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_PROCESSOR, _CONVERTER = "preprocessor_config.json", "image_converter.json"
_IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
_INSTALL = "In a clone of tfds-catsdogs, run `pip install '.[embeddings]'`."


def from_the_extra(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise DatasetError(
            f"model= needs {name}, which cannot be imported ({error}). {_INSTALL}"
        ) from error


def downloaded(repository: str, revision: str | None) -> pathlib.Path:
    """Its folder, which is named after the commit. Without `revision`, the one fetched first."""
    hub = from_the_extra("huggingface_hub")
    names = (_CONFIG, _WEIGHTS, _PROCESSOR)
    cached = [hub.try_to_load_from_cache(repository, name, revision=revision) for name in names]
    if isinstance(cached[1], str) and None not in cached:
        return pathlib.Path(cached[1]).parent
    from_the_extra("keras_hub")  # Before a download that could not be used.
    try:
        if not isinstance(cached[1], str):
            url = hub.hf_hub_url(repository, _WEIGHTS, revision=revision)
            size = size_text(hub.get_hf_file_metadata(url).size or 0)
            notice(f"Downloading {repository} from Hugging Face, once: {size}.")
            cached[1] = hub.hf_hub_download(repository, _WEIGHTS, revision=revision)
        folder = pathlib.Path(cached[1]).parent
        hub.hf_hub_download(repository, _CONFIG, revision=folder.name)
    except Exception as error:  # Its client's errors have no common base.
        raise DatasetError(
            f"{repository} cannot be fetched from Hugging Face ({str(error)[:200]}). Check the "
            f"network; or get its {', '.join(names)} elsewhere, and give their folder."
        ) from error
    # Not every model has one, and `_scale_and_offset` says so where it matters.
    with contextlib.suppress(hub.errors.EntryNotFoundError):
        hub.hf_hub_download(repository, _PROCESSOR, revision=folder.name)
    return folder


def backbone_in(folder: pathlib.Path) -> tuple[Size, Callable[[np.ndarray], Any]]:
    keras_hub = from_the_extra("keras_hub")
    try:
        is_dino = "dinov2" in (folder / _CONFIG).read_text("utf-8").lower()
        size = DINO_SIZE if is_dino else USUAL_SIZE
        backbone = keras_hub.models.Backbone.from_preset(str(folder), image_shape=(*size, 3))
        scale, offset = (np.float32(part) for part in _scale_and_offset(folder, is_dino))
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise DatasetError(
            f"{folder} holds no model that KerasHub can load ({error}). Give a folder with "
            f"{_CONFIG} and {_WEIGHTS}, or load the model yourself and pass that."
        ) from error

    def embed(batch: np.ndarray) -> np.ndarray:
        inputs: Any = batch * scale + offset
        if isinstance(backbone.input, Mapping):
            inputs = dict.fromkeys(backbone.input, inputs)
        outputs = backbone.predict_on_batch(inputs)
        return outputs[:, 0] if outputs.ndim == 3 else outputs  # A transformer's class token.

    return size, embed


def _scale_and_offset(folder: pathlib.Path, is_dino: bool) -> tuple[Any, Any]:
    """From 0..255 to what the model takes, as KerasHub, Transformers or timm state it."""

    def stated(name: str) -> dict[str, Any]:
        return json.loads((folder / name).read_bytes()) if (folder / name).exists() else {}

    rescale, (mean, deviation) = 1 / 255, _IMAGENET
    if converter := stated(_CONVERTER).get("config"):
        return converter.get("scale") or 1, converter.get("offset") or 0
    if processor := stated(_PROCESSOR):
        rescale = (
            processor.get("rescale_factor", rescale) if processor.get("do_rescale", True) else 1
        )
        if not processor.get("do_normalize", True):
            return rescale, 0
        mean, deviation = processor["image_mean"], processor["image_std"]
    elif timm := stated(_CONFIG).get("pretrained_cfg"):
        mean, deviation = timm["mean"], timm["std"]
    elif not is_dino:
        warn(
            f"{folder} does not say how its model's input is normalised, so ImageNet's way was "
            f"assumed. Add its {_PROCESSOR} or {_CONVERTER}."
        )
    return np.divide(rescale, deviation), -np.divide(mean, deviation)
