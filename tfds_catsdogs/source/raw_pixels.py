"""An image that lies in a file as bare bytes, one for each value."""

import dataclasses

import numpy as np

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.files import File


@dataclasses.dataclass(frozen=True, slots=True)
class RawPixels:
    file: File
    shape: tuple[int, int, int]
    axes: tuple[int, int, int] = (0, 1, 2)
    """The order that makes `shape` height, width and channels."""

    @property
    def size(self) -> int:
        return self.file.size

    def load(self) -> np.ndarray:
        data = self.file.load()
        if len(data) != self.size:
            raise Fault("its file was cut short")
        return np.ascontiguousarray(
            np.frombuffer(data, np.uint8).reshape(self.shape).transpose(self.axes)
        )
