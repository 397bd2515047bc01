"""The report's checks, in the order in which they are shown."""

from typing import Any

from tfds_catsdogs.reporting.checks import balance, copies, files, fixes, pictures, suggestions
from tfds_catsdogs.reporting.checks.check import Check

_ALL: list[Check[Any]] = [
    copies.LEAKS,
    copies.LABEL_CONFLICTS,
    copies.DUPLICATES,
    copies.SHARED_NAMES,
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
    files.SKIPPED,
    files.REPAIRED,
    files.IGNORED,
]
CHECKS = {check.key: check for check in _ALL}
