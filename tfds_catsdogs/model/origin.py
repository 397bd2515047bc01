"""What a build was asked to be, and the source as it then was. It stays on this machine."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

from tfds_catsdogs.model.samples import Source


@dataclasses.dataclass(frozen=True)
class Request:
    source: Source
    options: Mapping[str, object]
    file_format: str | None = None
    """None accepts the stored format."""
    max_examples_per_split: int | None = None
    sharding: tuple[int | None, int | None] = (None, None)
    """The shard count and largest shard size; None accepts what is stored."""
    is_sample: bool = False
    inputs: Mapping[str, str | None] = dataclasses.field(default_factory=dict)
    """Fingerprints of what `fixes` and `based_on` name; None for one that is gone."""


@dataclasses.dataclass(frozen=True)
class Origin:
    request: Request
    revision: int
    """Of the readers that made the build."""
    stamps: str
    sizes: str
    content: str
    """With `stamps` and `sizes`, the source's fingerprints, from the cheapest to the surest."""
    config_name: bool
    """Whether the user named the config."""
    config_format: str | None
    """The file format, if it was given to the builder and so is part of the config's name."""
    leaks: Sequence[str] = ()
    """The build's warnings of leaks, which opening it repeats."""

    def to_json(self) -> dict[str, object]:
        fields = dataclasses.asdict(self)
        return {**fields.pop("request"), **fields}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        fields = {"inputs": {}, **stored}
        asked = {field.name: fields.pop(field.name) for field in dataclasses.fields(Request)}
        asked.update({key: tuple(v) for key, v in asked.items() if isinstance(v, list)})
        return cls(Request(**asked), **fields)
