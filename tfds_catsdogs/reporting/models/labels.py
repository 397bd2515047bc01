"""Labels that a classifier, trained on the other images' embeddings, disagrees with."""

import collections
import dataclasses
import warnings
from collections.abc import Sequence

import numpy as np

from tfds_catsdogs.base.messages import some
from tfds_catsdogs.build.splits.stratify import into_folds
from tfds_catsdogs.duplicates.candidates import repeats_before
from tfds_catsdogs.reporting.models.presets import from_the_extra

_FOLDS = 5
_LEAST_EXAMPLES = 5
_MOST_TRAINING = 20_000
_BLOCK = 4096
_SPREAD = 0.85
# The other class must lead by this share of its lead in its own images.
_LEAST_LEAD = 0.25
_WEAK_BELOW = 0.6
# Past these shares of errors, they say more about the model than about the labels.
_CONFUSED_PAIR = 0.25
_CONFUSED_CLASS = 0.4


@dataclasses.dataclass(frozen=True)
class Doubts:
    found: list[tuple[int, int, float, bool]]
    """The row, the suggested class, a score from 0 to 1, and whether the doubt is weak."""
    unchecked: list[str]
    """In words."""
    has_run: bool = True


def doubts(
    vectors: np.ndarray, labels: np.ndarray, groups: Sequence[str], class_names: Sequence[str]
) -> Doubts:
    """No image is judged by a classifier that saw its group, or copies would vouch for it."""
    sizes = collections.Counter(
        label for label, _ in set(zip(labels.tolist(), groups, strict=True))
    )
    small = sorted(label for label in sizes if sizes[label] < _LEAST_EXAMPLES)
    unchecked = [
        f"{some(class_names[n] for n in small)}: fewer than {_LEAST_EXAMPLES} different images"
    ] * bool(small)
    rows = np.flatnonzero(~np.isin(labels, small))
    if len(sizes) - len(small) < 2:
        return Doubts([], [*unchecked, "there are not two classes to tell apart"], has_run=False)
    given = labels[rows]
    best, lead = _predicted(vectors[rows], given, [groups[row] for row in rows.tolist()])
    counts, errors = (
        collections.Counter(given.tolist()),
        collections.Counter(zip(given.tolist(), best.tolist(), strict=True)),
    )
    unsure = {c for c in counts if errors[c, c] < (1 - _CONFUSED_CLASS) * counts[c]}
    confused = {
        frozenset(pair)
        for pair, count in errors.items()
        if pair[0] != pair[1] and count > max(2, _CONFUSED_PAIR * counts[pair[0]])
    }
    told = [" from ".join(class_names[c] for c in sorted(pair)) for pair in confused]
    told += [f"{class_names[c]} from the rest" for c in unsure if not any(c in p for p in confused)]
    unchecked += [f"the model cannot tell {some(sorted(told))}"] * bool(told)
    usual = {c: np.median(lead[(given == c) & (best == c)]) for c in counts.keys() - unsure}
    found = [
        (int(rows[n]), other, float(min(1, lead[n] / usual[other])))
        for n in np.flatnonzero(best != given)
        if {own := int(given[n]), other := int(best[n])} <= usual.keys()
        and {own, other} not in confused
        and lead[n] > _LEAST_LEAD * usual[other]
    ]
    can_judge = any({a, b} not in confused for a in usual for b in usual if a < b)
    ranked = sorted(found, key=lambda doubt: -doubt[2])
    return Doubts([(*doubt, doubt[2] < _WEAK_BELOW) for doubt in ranked], unchecked, can_judge)


def _predicted(
    vectors: np.ndarray, labels: np.ndarray, groups: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest class; and its lead over the given one, or if that is it, over the next."""
    linear_model = from_the_extra("sklearn.linear_model")
    # So that one strength of regularisation suits any model.
    vectors = vectors - vectors.mean(axis=0)
    vectors *= _SPREAD / max(float(np.linalg.norm(vectors, axis=1).mean()), 1e-9)
    folds = np.array(into_folds(list(map(str, labels)), groups, _FOLDS, 0))
    best, lead = labels.copy(), np.zeros(len(labels))
    for fold in range(_FOLDS):
        training = np.random.default_rng(fold).permutation(np.flatnonzero(folds != fold))
        places = repeats_before(labels[training])  # A cap then cuts only the large classes.
        training = training[np.argsort(places, kind="stable")[:_MOST_TRAINING]]
        classifier = linear_model.LogisticRegression(class_weight="balanced", max_iter=200)
        with warnings.catch_warnings(action="ignore"):  # That it might converge further.
            known = classifier.fit(vectors[training], labels[training]).classes_
        held_out = np.flatnonzero(folds == fold)
        for rows in (held_out[at : at + _BLOCK] for at in range(0, len(held_out), _BLOCK)):
            shares = classifier.predict_proba(vectors[rows])
            second, first = np.partition(shares, -2, axis=1)[:, -2:].T
            own = (shares * (known == labels[rows, None])).sum(axis=1)
            best[rows] = known[shares.argmax(axis=1)]
            lead[rows] = first - np.minimum(own, second)
    return best, lead
