"""The plain callables of `augment`. They are traced by TensorFlow, and get normalised batches."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tfds_catsdogs.augment.forking import require_unforked


def name_of(step: object) -> str:
    return getattr(step, "__name__", type(step).__name__)


def takes_targets(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) >= 2


def is_preprocessing(step: object) -> bool:
    return name_of(step) == "preprocess_input" and "keras" in step.__module__


class TensorFunctions:
    def __init__(self, functions: Sequence[Callable[..., Any]]) -> None:
        self.functions = list(functions)
        self._traced: Callable[..., Any] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return TensorFunctions, (self.functions,)

    def in_graph(self, images: Any, targets: Any) -> tuple[Any, Any]:
        for function in self.functions:
            try:
                if takes_targets(function):
                    images, targets = function(images, targets)
                else:
                    images = function(images)
            except Exception as error:
                error.add_note(
                    f"augment: {name_of(function)} gets TensorFlow's tensors. For a function of "
                    "NumPy arrays, use per_example."
                )
                raise
        return images, targets

    def on_arrays(self, images: Any, targets: Any) -> tuple[Any, Any]:
        require_unforked(name_of(self.functions[0]))
        import tensorflow as tf

        self._traced = self._traced or tf.function(self.in_graph, autograph=False)
        with tf.device("CPU"):
            made = self._traced(images, targets)
        return tf.nest.map_structure(lambda part: part if part is None else part.numpy(), made)
