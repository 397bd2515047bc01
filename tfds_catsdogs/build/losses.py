"""Refuses a source of which too much is unusable."""

from collections.abc import Callable, Sequence

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.model.items import Item


def _examples(ledger: Ledger) -> str:
    shown = [f"\n  {entry['path']}: {entry['reason']}" for entry in ledger.skipped[:5]]
    return f" For example:{''.join(shown)}\n" if shown else ""


def require_few_losses(
    items: Sequence[Item], limits: Limits, ledger: Ledger, how_to_state: Callable[[], str]
) -> None:
    losses = [
        ("files", len(ledger.lost_pictures), len(items)),
        ("objects", ledger.lost_objects, sum(len(item.objects) for item in items)),
    ]
    for what, bad, good in losses:
        # Without any image the build fails anyway; without any object it would not.
        is_total = what == "objects" and bad and not good and limits.max_bad_fraction < 1
        if is_total or limits.too_many_bad(bad, bad + good):
            raise DatasetError(
                f"{bad} of {bad + good} {what} are bad, more than {limits.max_bad_fraction:.0%}, "
                f"so the source is probably damaged or misread.{_examples(ledger)}"
                + (
                    "Fix the source, or accept the loss with limits={'max_bad_fraction': 1}."
                    if good
                    else "Fix the source."
                )
                + how_to_state()
            )


def lack_of(what: str, ledger: Ledger) -> DatasetError:
    return DatasetError(f"The source has no {what}.{_examples(ledger)} Check the source.")
