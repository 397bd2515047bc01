"""How a builder looks in a notebook."""

import tensorflow_datasets as tfds

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.reporting import drawing
from tfds_catsdogs.reporting.templating import data_url, render
from tfds_catsdogs.store import summary
from tfds_catsdogs.store.dataset import StoredDataset

_PICTURES = 8


def builder_html(builder: tfds.core.DatasetBuilder) -> str | None:
    """None, which leaves the plain text, unless it is built. Looking never starts a build."""
    if not builder.is_prepared():
        return None
    try:
        stored = StoredDataset(builder)
        tiles = drawing.sample_tiles(stored, _PICTURES)
    except DatasetError:
        return None
    return render(
        "builder.html",
        title=summary.describe(stored.name, stored.manifest, outcomes := stored.outcomes())[0],
        rows=summary.count_rows(stored.manifest),
        lines=[
            summary.file_lines(outcomes)[0],
            *filter(None, [stored.manifest.model_labelled_text, *stored.manifest.notes]),
        ],
        grid=data_url(drawing.grid(tiles)),
    )
