"""Results that are dicts and also have a page, such as that of `report`."""

import html
import pathlib
from typing import Any, cast

import yaml

from tfds_catsdogs.base.files import writable
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.reporting.drafting import write_draft
from tfds_catsdogs.reporting.review.page import IMAGE_BYTES_IN_A_NOTEBOOK, report_page
from tfds_catsdogs.source.own_output import starts_with_page_mark
from tfds_catsdogs.store.dataset import StoredDataset

_FRAME = "width: 100%; height: 640px; border: 1px solid #dde2e8"


class WithPage(dict[str, Any]):
    """A copy or a pickle of it is a plain dict."""

    def __init_subclass__(cls) -> None:
        for dumper in (yaml.Dumper, yaml.SafeDumper):
            dumper.add_representer(cls, yaml.SafeDumper.represent_dict)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (dict(self),)

    def _page(self) -> str:
        raise NotImplementedError

    def _page_for_notebook(self) -> str:
        return self._page()

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style and the notebook's leave each other alone."""
        page = html.escape(self._page_for_notebook())
        return f'<iframe srcdoc="{page}" title="Report" style="{_FRAME}"></iframe>'

    def save_html(self, path: Path) -> pathlib.Path:
        """Writes the result as one self-contained HTML page.

        Args:
          path: The file to write. An existing file is replaced only if this package wrote it.

        Returns:
          The path of the page.
        """
        target = writable(path, starts_with_page_mark)
        target.write_text(self._page(), "utf-8")
        return target


class Findings(WithPage):
    """The result of `report`: a dict of findings, with the keys that `report` lists.

    A notebook displays it as a page. A copy or a pickle of it is a plain dict.
    """

    def __init__(self, stored: StoredDataset, report: Report) -> None:
        super().__init__(report)
        self._stored = stored

    def _page(self) -> str:
        return report_page(self._stored, cast(Report, self))

    def _page_for_notebook(self) -> str:
        return report_page(self._stored, cast(Report, self), image_bytes=IMAGE_BYTES_IN_A_NOTEBOOK)

    def draft_fixes(self, path: Path = "fixes.yaml") -> pathlib.Path:
        """Writes suggested corrections to a YAML file that you can pass as `fixes=`.

        The file includes the fixes that the dataset was built with. Clear cases are written as
        active entries. Cases that need your judgement are commented out, each with its reason.

        Args:
          path: The file to write. A file that you have edited is never replaced.

        Returns:
          The path of the file.
        """
        return write_draft(self._stored, cast(Report, self), path)
