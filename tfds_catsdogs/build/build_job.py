"""All that one build is given."""

import dataclasses
from collections.abc import Sequence

from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.build.runners import Runner
from tfds_catsdogs.build.splits.baseline import Baseline
from tfds_catsdogs.layouts.protocol import LayoutSet
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.fixes import Fix
from tfds_catsdogs.source.listing import Listing
from tfds_catsdogs.store.directory import Directory
from tfds_catsdogs.store.memo import Memo


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    config: BuildConfig
    listing: Listing
    layouts: LayoutSet
    """The builder's own."""
    all_layouts: Sequence[LayoutSet]
    """Of every builder, for each of several sources and for remedies."""
    runner: Runner
    memo: Memo
    scratch: str
    """A folder on this machine, which lasts as long as the build."""
    fixes: Sequence[Fix] = ()
    baseline: Baseline | None = None
    """What `based_on` names."""
    earlier_builds: Sequence[Directory] = ()
    """Those that share a source with it, whatever their options."""
    most_per_split: int | None = None

    @property
    def limits(self) -> Limits:
        return Limits.of(self.config.limits)
