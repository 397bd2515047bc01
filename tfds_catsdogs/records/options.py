"""The overrides for what `tfrecord_local` would otherwise infer."""

import dataclasses
import math

import numpy as np

from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.options import AnnotatedConfig, choice, whole_numbers

DTYPES = ["uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "float32", "float64"]


@dataclasses.dataclass(eq=False, kw_only=True)
class RecordConfig(AnnotatedConfig):
    image_key: str | None = None
    label_key: str | None = None
    """The empty string means that there are no labels."""
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    channels_first: bool | None = None
    channel_order: str = "rgb"
    value_range: tuple[float, float] | str | None = None
    salvage: bool = False

    def check(self) -> None:
        super().check()
        if self.shape is not None:
            self.shape = whole_numbers("shape", self.shape, [2, 3], "(height, width, channels)")
        if self.dtype is not None:
            try:
                name = np.dtype(getattr(self.dtype, "as_numpy_dtype", self.dtype)).name
            except TypeError:
                name = str(self.dtype)
            self.dtype = choice("dtype", name, DTYPES)
        choice("channels_first", self.channels_first, [None, True, False])
        choice("salvage", self.salvage, [True, False])
        self.channel_order = choice(
            "channel_order", str(self.channel_order).lower(), ["rgb", "bgr"]
        )
        if self.value_range is not None and self.value_range != "per_image":
            self.value_range = _checked_range(self.value_range)


def _checked_range(value: tuple[float, float] | str) -> tuple[float, float]:
    try:
        low, high = map(float, value.split(",") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        low = high = 0.0
    if not (low < high and math.isfinite(high - low)):
        raise DatasetError(
            f"value_range={value!r} is not valid. Give (black, white), or 'per_image'."
        )
    return low, high
