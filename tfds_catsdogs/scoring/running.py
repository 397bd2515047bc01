"""Runs a model over the inputs, or takes what it returned, and gives a guess for each image."""

import dataclasses
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

import numpy as np

from tfds_catsdogs.adapter.placing import Placing
from tfds_catsdogs.base.errors import DatasetError, NoOrderError
from tfds_catsdogs.base.messages import progress, warn
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading.outputs import flattened
from tfds_catsdogs.model.options import BoxFormat
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.scoring import model_outputs, stitching
from tfds_catsdogs.scoring.guesses import Guess
from tfds_catsdogs.scoring.inputs import Inputs
from tfds_catsdogs.scoring.merging import merged_objects
from tfds_catsdogs.scoring.model_outputs import OutputReader


def of_model(
    model: Any, inputs: Inputs, sizes: Sequence[Size], least_share: float = 0
) -> Iterator[Guess]:
    """Masks get `sizes`, and are void where no class has `least_share`."""
    if not callable(model):
        raise DatasetError(
            f"A {type(model).__name__} is no model. Give a Keras model, or a function of a batch "
            "of images; the model comes first."
        )
    reader = _reader(inputs)
    if reader.kind == "objects":
        reader = _as_the_model_states(model, reader)
    guesses = reader.guesses(_outputs(model, inputs))
    whole = _of_images(guesses, inputs, sizes, least_share)
    return iter(progress(whole, "Predicting", inputs.pipeline.decoded.count, "images"))


def of_outputs(output: Any, inputs: Inputs, sizes: Sequence[Size]) -> Iterator[Guess]:
    """From what `model.predict` returned for the inputs."""
    if inputs.is_shuffled:
        raise NoOrderError(
            "This dataset has another order in every epoch, so nothing tells which image a "
            "prediction is for. Pass shuffle=False, or give the model itself."
        )
    has_places = inputs.kind in ("mask", "objects")
    count = len(inputs.pipeline) if inputs.like or has_places else inputs.stored.count(inputs.split)
    require_length(model_outputs.length_of(output), count)
    guesses = _reader(inputs).guesses(model_outputs.in_batches(output))
    return _of_images(guesses, inputs, sizes, 0) if inputs.like else guesses


def require_length(predicted: int, count: int) -> None:
    if predicted != count:
        raise DatasetError(
            f"There are {predicted:,} predictions for {count:,} images. Predict on the whole of "
            "this split or dataset, unshuffled and without drop_remainder."
        )


def _reader(inputs: Inputs) -> OutputReader:
    kind = inputs.kind
    count = len(inputs.learnt.target_names if kind == "target" else inputs.class_names)
    if kind not in ("mask", "objects"):
        return OutputReader(kind, count)
    reading, shape = inputs.pipeline.loader.reading, inputs.pipeline.image_shape()
    height, width = shape[1:] if reading.channels_first else shape[:2]
    return OutputReader(kind, count, (height, width), reading.box_format, reading.channels_first)


def _as_the_model_states(model: Any, reader: OutputReader) -> OutputReader:
    """KerasHub's detectors name their format, and may resize the images once more."""
    converter = getattr(getattr(model, "preprocessor", None), "image_converter", None)
    if (size := getattr(converter, "image_size", None)) and tuple(size) != reader.size:
        raise DatasetError(
            f"The model's preprocessor resizes images of {reader.size} to {tuple(size)}, so its "
            f"boxes cannot be put back. Pass image_size={tuple(size)}."
        )
    stated: Any = getattr(model, "bounding_box_format", None)
    is_known = stated in get_args(BoxFormat)
    return dataclasses.replace(reader, box_format=stated) if is_known else reader


def _outputs(model: Any, inputs: Inputs) -> Iterator[Any]:
    pipeline, size = inputs.pipeline, inputs.batch_size
    # Held throughout: OpenCV can crash if the loader's threads change the setting while the model
    # or the stitching is using it.
    with opencv.one_thread:
        for batch in pipeline.epoch(pipeline.seeds.epoch(0), pipeline.batching(size)):
            yield _output(model, flattened(batch)[0], size)


def _output(model: Any, images: np.ndarray, size: int) -> Any:
    if (count := len(images)) < size:
        images = images[np.minimum(np.arange(size), count - 1)]
    output = model_outputs.as_arrays(_called(model, images))
    if (length := model_outputs.length_of(output)) != size:
        raise DatasetError(
            f"The model returned {length} predictions for a batch of {size} images. Give a "
            "function around it that returns one for each."
        )
    return model_outputs.sliced(output, slice(count))


def _called(model: Any, images: np.ndarray) -> Any:
    if hasattr(model, "predict_on_batch"):
        step = getattr(model, "predict_step", None)
        if step and not step.__module__.startswith("keras."):
            # RetinaNet's own step fails on the tuple that `predict_on_batch` hands it.
            import tensorflow as tf

            return model.predict(tf.data.Dataset.from_tensors(images), verbose=0)
        output = model.predict_on_batch(images)
        return tuple(output) if isinstance(output, list) else output  # It lists its heads.
    torch = sys.modules.get("torch")
    if not (torch and isinstance(model, torch.nn.Module)):
        return model(images)
    if model.training:
        warn("The model is in training mode, which makes it vary. Call model.eval() first.")
    device = next((weights.device for weights in model.parameters()), None)
    with torch.no_grad():
        return model(torch.as_tensor(images, device=device))


def _of_images(
    guesses: Iterable[Guess], inputs: Inputs, sizes: Sequence[Size], least_share: float
) -> Iterator[Guess]:
    """Joins the patches of each image, and takes places back to the image."""
    pipeline, kind, rest = inputs.pipeline, inputs.kind, iter(guesses)
    starts = pipeline.loader.patch_starts
    counts = [1] * pipeline.decoded.count if starts is None else np.diff(starts).tolist()
    placing = Placing(pipeline) if kind in ("mask", "objects") else None
    for row, count in enumerate(counts):
        patches = itertools.islice(rest, count)
        if not placing:
            yield next(patches) if count == 1 else stitching.pooled(list(patches), kind)
            continue
        pairs = zip(patches, placing.to_image(row, count), strict=True)
        placed = ((guess, matrix) for guess, matrix in pairs if np.isfinite(matrix).all())
        if kind == "mask":
            yield stitching.stitched(placed, sizes[row], least_share)
        else:
            yield Guess(objects=merged_objects(placed, sizes[row]))
