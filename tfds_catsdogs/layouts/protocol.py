"""What every layout answers, and the order of precedence among them."""

import dataclasses
import enum
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.tree import Tree

Options = Mapping[str, object]


class Rank(enum.IntEnum):
    """How strongly files speak for a reading, from the weakest. Names are shown to users."""

    TRACE = enum.auto()
    """It wins only where nothing else is found."""
    SINGLE_FOLDER = enum.auto()
    FILE_NAMES = enum.auto()
    CLASS_FOLDERS = enum.auto()
    EXPORTED_FOLDERS = enum.auto()
    """Class folders that the card of our own export vouches for."""
    UNREAD_ANNOTATIONS = enum.auto()
    """Any tree fits folders or names, so these must not win while other labels go unused."""
    LONE_ANNOTATIONS = enum.auto()
    """Such files also lie beside the masks or tables that were made from them."""
    LABEL_TABLE = enum.auto()
    MASKS = enum.auto()
    EXPORTED_LABELS = enum.auto()
    """Likewise, a table or masks."""
    EXPORT_FILES = enum.auto()
    PACKED_IMAGES = enum.auto()
    INCOMPLETE_ANNOTATIONS = enum.auto()
    POSSIBLE_LEFTOVERS = enum.auto()
    """Class folders might hold them too, so `prepare` chooses no builder for their sake."""
    RECORDS = enum.auto()
    ANNOTATIONS = enum.auto()

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Match(NamedTuple):
    explains: Sequence[str]
    """The files that speak for the layout. Empty where there are none."""
    rank: Rank = Rank.TRACE
    lacks: str = ""
    """Why the source cannot be read so, in sentences. If the match wins, that is the refusal."""
    options: Sequence[Options] = ()
    """What may settle that."""


NO_MATCH = Match(())


@dataclasses.dataclass(frozen=True, eq=False)
class Layout:
    name: str
    """As `format=` spells it, where that takes it."""
    best_rank: Rank
    """Once another layout has a higher one, this one need not look."""
    detect: Callable[[Evidence], Match]
    read: Callable[[Evidence], Scan] | None
    """None for what is only recognised."""
    option: Options = dataclasses.field(default_factory=dict)
    """How a user asks for it."""
    has_masks: bool = False
    takes_label_column: bool = False

    def is_named_by(self, config: BuildConfig) -> bool:
        return config.format == self.name or self.option == {"labels": config.labels}


@dataclasses.dataclass(frozen=True)
class LayoutSet:
    """The layouts of one builder."""

    layouts: Sequence[Layout]
    config_class: type[BuildConfig]
    claims: Callable[[Tree], bool] = lambda tree: False
    """Whether a source is this builder's, whatever its layout."""
    credited: Callable[[Tree, Scan], Scan] = lambda tree, scan: scan

    def takes(self, config: BuildConfig) -> bool:
        return config.options().keys() <= set(self.config_class.option_names())
