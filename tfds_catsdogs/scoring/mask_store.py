"""Holds predicted masks as real arrays, whose memory the system can take back."""

import mmap
import tempfile

import numpy as np

from tfds_catsdogs.base.files import write_errors
from tfds_catsdogs.imaging import masks

_FIRST_BYTES, _MOST_BYTES = 16 << 20, 16 << 30


class MaskStore:
    """They lie in temporary files, which go with their last array. Zeros take no room there."""

    def __init__(self) -> None:
        self._next_bytes = _FIRST_BYTES
        self._used = self._capacity = 0

    def kept(self, mask: np.ndarray) -> np.ndarray:
        with write_errors("The predicted masks cannot be kept", "Set TMPDIR to a larger disk."):
            if self._used + mask.size > self._capacity:
                self._add_file(max(mask.size, self._next_bytes))
            _, top, _, bottom = masks.bounds(mask)
            # Not through the mapping, where a full disk would kill the process.
            self._file.seek(self._used + top * mask.shape[1])
            self._file.write(mask[top:bottom].tobytes())
            self._file.flush()
        kept = np.ndarray(mask.shape, np.uint8, self._mapped, self._used)
        self._used += mask.size
        return kept

    def _add_file(self, size: int) -> None:
        self.close()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - `close` does it
        self._file.truncate(size)
        self._mapped = mmap.mmap(self._file.fileno(), size)
        self._used, self._capacity = 0, size
        self._next_bytes = min(2 * self._next_bytes, _MOST_BYTES)

    def close(self) -> None:
        """The arrays stay valid."""
        if self._capacity:
            self._file.close()
