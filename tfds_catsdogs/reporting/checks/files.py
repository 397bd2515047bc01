"""The source's files that were not stored as they are."""

from tfds_catsdogs.base.ledger import Entry, Outcome
from tfds_catsdogs.reporting.checks.check import Check, Finding


def _listed(outcome: Outcome, advice: str) -> Check[list[Entry]]:
    return Check(
        outcome,
        outcome.capitalize(),
        lambda evidence: evidence.outcomes[outcome],
        lambda entries: [Finding(f"{entry['path']}: {entry['reason']}") for entry in entries],
        advice,
    )


SKIPPED = _listed("skipped", "These are not in the dataset.")
REPAIRED = _listed("repaired", "These were stored in a corrected form.")
IGNORED = _listed("ignored", "These are not part of the layout.")
