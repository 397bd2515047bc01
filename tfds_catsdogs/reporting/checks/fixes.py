"""Fixes that do nothing, and class names that may need one."""

import collections
import itertools
import re

from tfds_catsdogs.base import names
from tfds_catsdogs.model.fixes import in_words
from tfds_catsdogs.reporting.checks.balance import class_gaps
from tfds_catsdogs.reporting.checks.check import Check, Finding
from tfds_catsdogs.reporting.data import Groups
from tfds_catsdogs.reporting.evidence import Evidence

# Shorter words that differ by a letter are mostly other words: mouse and moose, wolf and golf.
_TYPO_FROM_LETTERS = 6


def _spellings(name: str) -> set[str]:
    """Two names that share one differ in case, spacing, a plural, or one slip of the hand."""
    word = re.sub(r"[\s_-]+(?=\D)|(?<=\D)[\s_-]+(?=\d)", "", names.likeness_key(name))
    found = {word}
    if len(word) > 3:
        found |= {word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)}
    if word.isalpha() and len(word) >= _TYPO_FROM_LETTERS:
        for at in range(1, len(word) - 1):
            found.add(word[:at] + word[at + 1 :])
            found.add(word[:at] + word[at + 1] + word[at] + word[at + 2 :])
    return found


def _similar(evidence: Evidence) -> Groups:
    """Pairs, the more common name first."""
    manifest = evidence.stored.manifest
    counts = {
        name: sum(part.class_counts[label] for part in manifest.splits.values())
        for label, name in enumerate(manifest.class_names)
    }
    sharing = collections.defaultdict(list)
    for name in sorted(filter(counts.get, counts), key=lambda name: -counts[name]):
        for spelling in _spellings(name):
            sharing[spelling].append(name)
    pairs = {pair for found in sharing.values() for pair in itertools.combinations(found, 2)}
    return [list(pair) for pair in sorted(pairs)]


SIMILAR_CLASSES = Check(
    "similar_classes",
    "Similar class names",
    _similar,
    lambda pairs: [Finding(" and ".join(pair)) for pair in pairs],
    "They may be one class.",
    "Merge those that are one class",
    gaps=class_gaps,
)
UNMATCHED_FIXES = Check(
    "unmatched_fixes",
    "Fixes that match nothing",
    lambda evidence: [fix for fix in evidence.stored.manifest.fixes if not fix["matches"]],
    lambda found: [Finding(in_words(fix)) for fix in found],
    "Correct their names, or take them out.",
)
