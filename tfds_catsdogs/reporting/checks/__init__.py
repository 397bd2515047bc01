"""The report's checks, in the order in which they are shown."""

from typing import Any

from tfds_catsdogs.reporting.checks import (
    annotations,
    balance,
    copies,
    files,
    fixes,
    pictures,
    shortcuts,
    suggestions,
)
from tfds_catsdogs.reporting.checks.check import Check

_ALL: list[Check[Any]] = [
    copies.LEAKS,
    copies.RELATED_LEAKS,
    shortcuts.SHORTCUTS,
    copies.LABEL_CONFLICTS,
    copies.DUPLICATES,
    copies.SHARED_NAMES,
    annotations.ODD_ANNOTATIONS,
    suggestions.LIKELY_COPIES,
    suggestions.LIKELY_MISLABELLED,
    suggestions.OUTLIERS,
    fixes.UNMATCHED_FIXES,
    fixes.SIMILAR_CLASSES,
    balance.MISSING_CLASSES,
    balance.IMBALANCE,
    pictures.BLANK,
    pictures.DARK,
    pictures.BLURRED,
    pictures.ODD_SIZES,
    pictures.COMMON_FLAWS,
    files.SKIPPED,
    files.REPAIRED,
    files.IGNORED,
]
CHECKS = {check.key: check for check in _ALL}
NEED_A_MODEL = {
    suggestions.LIKELY_COPIES.key,
    suggestions.LIKELY_MISLABELLED.key,
    suggestions.OUTLIERS.key,
}
