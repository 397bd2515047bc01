"""Turns one record's image feature into an encoded image or uint8 pixels."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.files import File
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import images
from tfds_catsdogs.imaging.decoding import decode
from tfds_catsdogs.layouts.records import streams, values
from tfds_catsdogs.layouts.records.shapes import Shape
from tfds_catsdogs.layouts.records.streams import Features

Range = tuple[float, float]

_USUAL_RANGES: list[Range] = [(0, 1), (-0.5, 0.5), (-1, 1), (0, 255)]
# Ranges that only count when every value is exactly one of their 256 steps.
_EXACT_RANGES: list[Range] = [
    (0, 1 / 255),
    (-1, 127 / 128),
    (-127.5 / 128, 127.5 / 128),
    (0, 255 / 256),
    (0, 65535),
]
_OVERSHOOT = 0.02


@dataclasses.dataclass(frozen=True)
class PixelLayout:
    key: str
    dtype: str | None = None
    """Of raw bytes; lists and tensors carry their own."""
    size_keys: tuple[str, ...] = ()
    """The keys of height and width, or the one key of a whole shape."""
    channels_key: str | None = None
    is_base64: bool = False
    size: tuple[int, int] | None = None
    """From the user, for every record."""
    inferred: Mapping[int, Shape] = dataclasses.field(default_factory=dict)
    """By the number of values."""
    channels_first: bool = False
    swap_sizes: bool = False
    bgr: bool = False
    value_range: Range | str = (0, 255)
    max_pixels: float = float("inf")

    def content(self, features: Features) -> bytes | np.ndarray:
        """An encoded image, or the values: flat, unless a tensor carries its shape."""
        items = values.listed(features, self.key)
        if not len(items):
            raise Fault(f"it has no {self.key!r}")
        if values.kind_of(features[self.key]) != "bytes":
            return values.numbers(features[self.key])
        if len(items) > 1:
            raise Fault(f"its {self.key!r} holds {len(items)} values, not one image")
        data = values.from_base64(items[0]) if self.is_base64 else items[0]
        if (tensor := values.as_tensor(data)) is not None:
            return tensor
        if self.dtype is None or self._is_encoded(data, features):
            return data
        if not data or len(data) % np.dtype(self.dtype).itemsize:
            raise Fault(f"its {len(data)} bytes are not whole {self.dtype} values")
        return np.frombuffer(data, np.dtype(self.dtype).newbyteorder("<"))

    def _is_encoded(self, data: bytes, features: Features) -> bool:
        """Raw pixels can begin like a JPEG by chance, but then they also fill their shape."""
        if images.sniff(data[:64]) is None:
            return False
        try:
            self.shape_of(np.frombuffer(data, self.dtype), features)
        except ValueError:
            return True
        return data.endswith((b"\xff\xd9", b"IEND\xaeB`\x82"))

    def stored_size(self, features: Features) -> tuple[int, int] | None:
        sizes = [n for key in self.size_keys for n in values.listed(features, key)]
        if len(sizes) == 3:
            sizes = sizes[1:] if self.channels_first else sizes[:2]
        if len(sizes) != 2 or not all(isinstance(n, int | float) and 1 <= n < 2**31 for n in sizes):
            return None
        return (int(sizes[1]), int(sizes[0])) if self.swap_sizes else (int(sizes[0]), int(sizes[1]))

    def stored_channels(self, features: Features) -> list[int]:
        """The count that the record gives, if it gives one."""
        counts = values.listed(features, self.channels_key)[:1]
        return [count for count in counts if count in (1, 2, 3, 4)]

    def shape_of(self, content: np.ndarray, features: Features) -> Shape:
        if self.size is None and (shape := tensor_shape(content, self.channels_first)):
            return shape
        size = self.size or self.stored_size(features)
        if size is None and content.size in self.inferred:
            return self.inferred[content.size]
        if size is None:
            usual = f", where others have {next(iter(self.inferred)):,}" if self.inferred else ""
            raise Fault(f"its {content.size:,} values have no known shape{usual}")
        channels, rest = divmod(content.size, size[0] * size[1])
        if rest or channels not in (self.stored_channels(features) or (1, 2, 3, 4)):
            raise Fault(f"its {content.size:,} values do not fill a {size[0]}x{size[1]} image")
        return Shape(*size, channels, self.channels_first)

    def picture(self, features: Features) -> bytes | np.ndarray:
        content = self.content(features)
        if isinstance(content, bytes):
            if not self.bgr:
                return content
            decoded = decode(content, Limits(max_pixels=self.max_pixels), value_range=(0, 65535))
            return np.ascontiguousarray(np.asarray(decoded.convert("RGB"))[..., ::-1])
        height, width, channels, first = self.shape_of(content, features)
        if height * width > self.max_pixels:
            raise Fault(f"its {height * width:,} pixels are over limits['max_pixels']")
        pixels = content.reshape((channels, height, width) if first else (height, width, channels))
        pixels = self._to_8_bits(pixels.transpose(1, 2, 0) if first else pixels)
        if self.bgr and channels >= 3:
            pixels = pixels[..., [2, 1, 0, 3][:channels]]
        return np.ascontiguousarray(pixels)

    def _to_8_bits(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8 and self.value_range == (0, 255):
            return pixels
        pixels = pixels.astype(np.float32)
        if not np.isfinite(pixels).all():
            raise Fault("its pixels hold NaN or infinity")
        span = self.value_range
        low, high = (pixels.min(), pixels.max()) if isinstance(span, str) else span
        return np.rint((pixels - low) * (255 / ((high - low) or 1))).clip(0, 255).astype(np.uint8)


def tensor_shape(content: np.ndarray, prefer_first: bool) -> Shape | None:
    sizes = content.shape
    while len(sizes) > 3 and sizes[0] == 1:
        sizes = sizes[1:]
    if len(sizes) == 2 and min(sizes) > 1:
        return Shape(sizes[0], sizes[1], 1)
    if len(sizes) != 3 or not content.size:
        return None
    if sizes[0] <= 4 and (prefer_first or sizes[2] > 4):
        return Shape(sizes[1], sizes[2], sizes[0], True)
    return Shape(sizes[0], sizes[1], sizes[2]) if sizes[2] <= 4 else None


@dataclasses.dataclass(frozen=True, slots=True)
class RecordPicture:
    record: File
    layout: PixelLayout

    @property
    def size(self) -> int:
        return self.record.size

    def load(self) -> bytes | np.ndarray:
        return self.layout.picture(streams.parse(self.record.load()))


def infer_dtype(samples: Sequence[bytes]) -> str:
    """Wider types leave plain traces in their bytes; uint8 is what remains."""

    def viewed(dtype: str) -> np.ndarray | None:
        size = np.dtype(dtype).itemsize
        whole = [data[: 1 << 18] for data in samples if len(data) % size == 0]
        return np.frombuffer(b"".join(whole), dtype) if len(whole) > 0.8 * len(samples) else None

    def are_pixels(dtype: str, smallest: float) -> bool:
        floats = viewed(dtype)
        if floats is None or len(np.unique(floats)) < 2 or np.isfinite(floats).mean() < 0.9:
            return False
        sizes = np.abs(floats[np.isfinite(floats) & (floats != 0)])
        return bool(
            sizes.size
            and 1e-3 < sizes.max() < 70_000
            and np.median(sizes) > smallest
            and sizes.min() > 1e-12
        )

    for dtype in ("int64", "int32"):
        whole = viewed(dtype)
        if whole is not None and whole.any() and whole.min() >= 0 and whole.max() <= 65535:
            return dtype
    singles = viewed("float32")
    # The low half of a float64 is often all zero, which would pass for a float32.
    if singles is not None and singles.view("uint32")[::2].any() and are_pixels("float32", 1e-6):
        return "float32"
    if are_pixels("float64", 1e-6):
        return "float64"
    pairs = viewed("uint16")
    if pairs is None or not pairs.any():
        return "uint8"
    low, high = (pairs & 255).astype(int), (pairs >> 8).astype(int)
    if not high.any() or (low == high).mean() > 0.9999:
        return "uint16"
    roughness = [
        np.abs(part[3:] - part[:-3]).mean() if len(part) > 3 else 0 for part in (low, high)
    ]
    if roughness[0] > 2.5 * roughness[1] + 1:
        halves = pairs.view("float16")
        is_half = np.isfinite(halves).all() and 0.1 < np.abs(halves).max() <= 256
        return "float16" if is_half and np.median(np.abs(halves[halves != 0])) > 0.01 else "uint16"
    return "uint8"


def infer_range(low: float, high: float, sample: np.ndarray, where: str) -> tuple[Range, bool]:
    """The values of black and white, and whether 8 bits then hold the sample exactly."""
    precision = 0.15 if sample.dtype == np.float16 else 0.01
    finite = sample[np.isfinite(sample)].astype(np.float64)

    def holds(span: Range, overshoot: float) -> bool:
        slack = (span[1] - span[0]) * overshoot
        return span[0] - slack <= low and high <= span[1] + slack

    def on_steps(span: Range, steps: int, tolerance: float) -> bool:
        scaled = (finite - span[0]) * steps / (span[1] - span[0])
        return holds(span, 1e-6) and bool(
            np.abs(scaled - np.rint(scaled)).max(initial=0) < tolerance
        )

    is_float = sample.dtype.kind == "f"
    for span in [*_USUAL_RANGES, *_EXACT_RANGES] if is_float else [(0.0, 255.0), (0.0, 65535.0)]:
        if on_steps(span, 255, precision if is_float else 1e-9):
            return span, True
    is_deep = (
        precision < 0.1 and on_steps((0, 1), 65535, 0.01) and not on_steps((0, 1), 255 * 256, 0.01)
    )
    if is_float and not is_deep:
        for span in _USUAL_RANGES:
            # Values that barely use a range were scaled in some other way.
            if holds(span, _OVERSHOOT) and high - span[0] > (span[1] - span[0]) / 16:
                return span, False
    kind = "standardised" if is_float and low < 0 else "more than 8 bits deep, or scaled unusually"
    raise DatasetError(
        f"{where}: the pixel values run from {low:g} to {high:g}, so they seem to be {kind}, and "
        "storing them in 8 bits would lose information. To accept that, pass "
        f"value_range=({low:g}, {high:g}) with the values of black and white, or "
        "value_range='per_image' to scale each image by its own range."
    )
