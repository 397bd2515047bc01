"""The overrides for what `tfrecord_local` would otherwise infer."""

import dataclasses
from typing import get_args

import numpy as np

from tfds_catsdogs.base.choices import choice, whole_numbers
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.options import ChannelOrder, Dtype


@dataclasses.dataclass(eq=False, kw_only=True)
class RecordConfig(BuildConfig):
    image_key: str | None = None
    label_key: str | None = None
    """The empty string means that there are no labels."""
    shape: tuple[int, ...] | None = None
    dtype: Dtype | None = None
    channels_first: bool | None = None
    channel_order: ChannelOrder = "rgb"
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
            self.dtype = choice("dtype", name, get_args(Dtype))
        choice("channels_first", self.channels_first, [None, True, False])
        choice("salvage", self.salvage, [True, False])
        self.channel_order = choice(
            "channel_order", str(self.channel_order).lower(), get_args(ChannelOrder)
        )
