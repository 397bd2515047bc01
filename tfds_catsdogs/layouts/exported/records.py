"""The keys of exported records, and the options that spare their reader any guess."""

from tfds_catsdogs.layouts.records.survey import Survey
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.source.cards import Card

ENCODED_KEY = "image/encoded"
RAW_KEY = "image/raw"
LABEL_KEY = "image/class/label"
TAGS_KEY = "image/class/labels"
NUMBERS_KEY = "image/target"
MASK_KEY = "image/segmentation/class/encoded"


def with_options(config: BuildConfig, card: Card, survey: Survey) -> BuildConfig:
    """The user's own options come first."""
    options: dict[str, object] = {}
    if ENCODED_KEY in survey.keys:
        options["image_key"] = ENCODED_KEY
    elif RAW_KEY in survey.keys:
        options |= {"image_key": RAW_KEY, "dtype": "uint8", "channels_first": False}
    if card.task and not config.label_from:
        options["task"] = card.task
    return config.changed(options | config.options())
