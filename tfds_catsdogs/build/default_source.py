"""Where the source is when the user names none."""

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.model.config import DEFAULT_CONFIG
from tfds_catsdogs.model.samples import Source
from tfds_catsdogs.store import summary
from tfds_catsdogs.store.directory import Directory, directories_in


def last_manual_source(directory: Directory) -> Source | None:
    """What `manual_dir` last gave this config or, for other options, the default one."""
    places = [directory]
    if directory.folder.name.startswith(DEFAULT_CONFIG):
        places.append(directory.beside(DEFAULT_CONFIG))
    for place in places:
        if (origin := place.origin()) and not origin.request.is_sample:
            return origin.request.source
    return None


def sample_or_refusal(name: str, root: str, sample: str | None) -> str:
    """Someone who has built their own data must never get the sample by forgetting `source`."""
    builds = [directory for directory in directories_in(root) if directory.holds_users_data()]
    if sample and not builds:
        return sample
    calls = "".join(f"\n  {summary.load_call(directory)}" for directory in builds)
    raise DatasetError(
        f"{name} needs a source: pass builder_kwargs={{'source': ...}}, or manual_dir."
        + (f" These are already built in {root}:{calls}" if builds else "")
    )
