"""The public base of a dataset of one's own."""

import abc
import contextlib
import inspect
import os
import pathlib
import shutil
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from tfds_catsdogs.base.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.base.tfds_private import DatasetMetadata
from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.build.fresh_builder import DownloadConfig
from tfds_catsdogs.layouts.protocol import LayoutSet
from tfds_catsdogs.model.config import BuildConfig, checked_source
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.model.samples import Source
from tfds_catsdogs.source import rows_file, stating
from tfds_catsdogs.source.listing import Listing, list_source


class RowsConfig(BuildConfig):
    TAKES = ("label_column",)


class Builder(LocalBuilder, skip_registration=True):  # type: ignore[call-arg]
    """The base class for a TFDS dataset whose images and labels you list in Python.

    Use it when no built-in layout fits your data and you want to load it by name. A subclass
    defines `VERSION` and a `rows` method. TFDS names the dataset after the class, and uses the
    class's docstring as its description. The constructor accepts the build options of `prepare`.
    The dataset is rebuilt whenever the rows or their files change.

    Example:
      >>> class Pets(Builder):
      ...     VERSION = tfds.core.Version("1.1.0")
      ...     def rows(self, root):
      ...         for file in sorted(root.glob("*/*.jpg")):
      ...             yield {"file": file, "label": file.parent.name}
      >>> train = tfds.load("pets", builder_kwargs={"source": "pets/"}, split="train")
    """

    name = "builder"
    BUILDER_CONFIGS = [RowsConfig()]
    RELEASE_NOTES: ClassVar = {}
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds the files that the dataset's rows name."
    _LAYOUTS = LayoutSet([], RowsConfig)

    def __init_subclass__(cls, **options: Any) -> None:
        if not all(isinstance(config, RowsConfig) for config in cls.BUILDER_CONFIGS):
            raise DatasetError(
                f"{cls.__name__} has BUILDER_CONFIGS, but its build options name its configs. "
                "Write a subclass for each variant instead."
            )
        super().__init_subclass__(**options)

    @abc.abstractmethod
    def rows(self, root: pathlib.Path) -> Iterable[Mapping[str, Any]]:
        """Yields one dict for each image, such as `{"file": root / "1.jpg", "label": "wren"}`.

        It is called on every load, so it should only list the data. The build decodes the images.

        Args:
          root: The path given as the option `source`, or else TFDS's `manual_dir`. Relative paths
            in the rows are resolved against it.
        """

    @classmethod
    def get_metadata(cls) -> DatasetMetadata:
        """The README beside a script or notebook is about something else."""
        description = inspect.cleandoc(cls.__doc__ or "")
        if cls.__module__.endswith("_dataset_builder"):
            found = super().get_metadata()
            return (
                found
                if found.description
                else DatasetMetadata(description, found.citation, found.tags)
            )
        return DatasetMetadata(description, "", [])

    def _manual_source(self, download_dir: Path | None, config: DownloadConfig) -> Source:
        """Even if it does not exist, since rows may need no folder."""
        usual = os.path.join(download_dir or os.path.join(self._root, "downloads"), "manual")
        return checked_source(self._standard_manual_dir(download_dir, config) or usual)

    def _list(self, source: Source) -> Listing:
        if not isinstance(source, str) or scheme(source):
            raise DatasetError(f"{self.name} takes one local path as its source, not {source}.")
        base = os.path.dirname(source) if os.path.isfile(source) else source
        # They are written anew on every load, so they last only as long as their listing.
        scratch = rows_file.scratch_folder(self._root)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            listing = self._list_rows(source, base, scratch)
            weakref.finalize(listing, cleanup.pop_all().close)
        return listing

    def _list_rows(self, source: str, base: str, scratch: str) -> Listing:
        try:
            rows = self.rows(pathlib.Path(source))
            location = stating.write(rows, scratch, self.builder_config.label_column, base=base)
            listing = list_source(location)
        except FileNotFoundError as error:
            if self.builder_config.source and os.path.isdir(source):
                raise
            if self.builder_config.source:
                cause = (
                    "is a file, which rows() gets unopened"
                    if os.path.exists(source)
                    else "does not exist"
                )
                raise SourceNotFoundError(
                    f"The source {source} {cause}. Give the data's folder."
                ) from error
            raise SourceNotFoundError(
                f"{self.name} found no data in {source} ({error}). Pass its folder as "
                "builder_kwargs={'source': ...}, or as manual_dir."
            ) from error
        listing.source = source
        return listing


def own_builders(base: type[Builder] = Builder) -> dict[str, type[Builder]]:
    """Those that this process has defined, by name."""
    found: dict[str, type[Builder]] = {}
    for kind in base.__subclasses__():
        found |= {kind.name: kind, **own_builders(kind)}
    return found
