"""Bounds on what a source may ask of the machine."""

import dataclasses
from collections.abc import Mapping

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import size_text

# Small archives of flat images compress enormously and do no harm.
_HARMLESS_EXPANSION = 256 << 20


@dataclasses.dataclass(frozen=True)
class Limits:
    max_pixels: float = 250_000_000
    max_picture_bytes: float = 1 << 30
    max_annotation_bytes: float = 512 << 20
    max_nesting: float = 64
    max_expansion: float = 200
    max_archive_files: float = 5_000_000
    max_bad_fraction: float = 0.2
    max_bad_files: float = 10

    @classmethod
    def of(cls, changes: Mapping[str, float] | None) -> "Limits":
        names = [field.name for field in dataclasses.fields(cls)]
        if not isinstance(changes or {}, Mapping):
            raise DatasetError(f"limits={changes!r} must be a dict with keys from {names}.")
        for name, value in (changes or {}).items():
            if name not in names:
                raise DatasetError(f"limits has no {name!r}. Choose from {', '.join(names)}.")
            if not isinstance(value, int | float) or not value >= 0:
                raise DatasetError(f"limits[{name!r}] is {value!r}. Give a number, 0 or more.")
        return cls(**(changes or {}))

    def exceeded(self, name: str) -> str:
        return f"over the limit of {getattr(self, name):,.0f} (raise limits={{{name!r}: ...}})"

    def check_expansion(self, name: str, packed: int, unpacked: int) -> None:
        if unpacked > max(_HARMLESS_EXPANSION, packed * self.max_expansion):
            raise DatasetError(
                f"{name}: {size_text(packed)} expands to {size_text(unpacked)} or more, a ratio "
                f"{self.exceeded('max_expansion')}. If you trust it, you can also unpack it first."
            )

    def too_many_bad(self, bad: int, total: int) -> bool:
        return bad > self.max_bad_files and bad > self.max_bad_fraction * total


TRUSTED = Limits(max_pixels=float("inf"))
"""For images that a build has stored."""
