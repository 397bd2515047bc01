"""Works out which key holds the labels, and what its values mean."""

import dataclasses
from collections.abc import Sequence, Set

import numpy as np

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.records import values
from tfds_catsdogs.layouts.records.layout import require_key
from tfds_catsdogs.layouts.records.streams import Features
from tfds_catsdogs.layouts.records.survey import Survey

Label = int | str

_MOST_CLASSES = 100_000


@dataclasses.dataclass
class LabelKeys:
    key: str | None = None
    text_key: str | None = None
    """Names the ids in `key`."""
    one_hot: int = 0
    """The length of one-hot or multi-hot vectors."""
    as_vector: bool = False
    """Whether raw bytes that could be one whole number are a vector."""


def raw_labels(features: Features, key: str | None, *, as_vector: bool = False) -> list[Label]:
    """A key's texts or whole numbers, also out of a serialised tensor or raw bytes."""
    items = values.listed(features, key)
    if not len(items):
        return []
    if not isinstance(items[0], bytes):
        return _whole(np.array(items), key)
    tensor = values.as_tensor(items[0])
    if isinstance(tensor, np.ndarray):
        return _whole(tensor.ravel(), key)
    texts = [values.short_text(item) for item in ([tensor] if tensor else items)]
    if None not in texts and (len(items[0]) != 1 or items[0] >= b" "):
        return [name for text in texts if (name := names.class_name(text or ""))]
    data = items[0]
    for dtype in ("<f8", "<f4", "<i8", "<i4", "<u1"):  # A one-hot vector from `tobytes()`.
        vector = np.frombuffer(data, dtype) if len(data) % int(dtype[2]) == 0 else np.zeros(0)
        with np.errstate(invalid="ignore"):  # Other bytes may spell NaN.
            is_binary = np.isin(vector, (0, 1)).all()
        # Whole numbers of these lengths are more often one label, with zeros above it.
        is_one_number = dtype[1] != "f" and len(data) in (2, 4, 8) and not as_vector
        if len(vector) > 1 and is_binary and vector.any() and not is_one_number:
            return _whole(vector, key)
    if len(data) in (1, 2, 4, 8) and (number := int.from_bytes(data, "little")) < _MOST_CLASSES:
        return [number]
    raise Fault(f"its {key!r} is neither text nor a number")


def _whole(numbers: np.ndarray, key: str | None) -> list[Label]:
    if (
        numbers.dtype.kind == "f"
        and not (np.isfinite(numbers) & (numbers == np.rint(numbers))).all()
    ):
        raise Fault(f"its {key!r} is {numbers[:4].tolist()}, not class ids")
    return [int(number) for number in numbers]


def has_label_key(survey: Survey, taken: Set[str]) -> bool:
    """Whether some key is called a label or class, and holds such."""

    def is_readable(key: str) -> bool:
        try:
            found = [raw_labels(features, key) for features in survey.sample]
        except Fault:
            return False
        return any(found)

    hints = set().union(*vocabulary.LABEL_KEYS)
    words = {key: set(values.words(key)) for key in survey.keys.keys() - taken}
    return any(
        is_readable(k)
        for k in words
        if words[k] & hints and not words[k] & vocabulary.NOT_LABEL_KEYS
    )


def find_label_keys(
    survey: Survey, taken: Set[str], wanted: str | None, ledger: Ledger
) -> LabelKeys:
    if wanted == "":
        return LabelKeys()
    sample = survey.sample
    seen = {}
    vectors = {key for key in survey.keys if _are_byte_vectors(sample, key)}
    for key in survey.keys.keys() - taken:
        found = []
        for features in sample:
            try:
                found.append(raw_labels(features, key, as_vector=key in vectors))
            except Fault:
                continue
        if len(found) * 2 > len(sample) and any(found):
            seen[key] = found

    def is_text(key: str) -> bool:
        return any(isinstance(label, str) for labels in seen.get(key, []) for label in labels)

    def rank(key: str) -> int:
        words = set(values.words(key))
        named = next(
            (
                len(vocabulary.LABEL_KEYS) - i
                for i, hint in enumerate(vocabulary.LABEL_KEYS)
                if words & hint
            ),
            0,
        )
        if words & vocabulary.NOT_LABEL_KEYS or (not named and words & vocabulary.ID_KEYS):
            return -1
        if named:
            return named
        summary = survey.keys[key]
        distinct = len(summary.scalars) or len({tuple(labels) for labels in seen[key]})
        is_single = summary.counts[1] == 1 or _one_hot_length(seen[key])
        return 0 if is_single and 2 <= distinct <= max(2, summary.present // 2) else -1

    ranks = {key: rank(key) for key in sorted(seen) if rank(key) >= 0}
    if wanted is not None:
        key = require_key(survey, "label_key", wanted)
    elif not ranks:
        return LabelKeys()
    else:
        best = [key for key in ranks if ranks[key] == max(ranks.values())]
        best = [key for key in best if not is_text(key)] or best
        if len(best) > 1:
            raise LayoutError(
                f"{some(survey.paths, 2)}: {some(best)} could each hold the labels. The records "
                f"hold:\n{survey.describe_keys()}",
                [{"label_key": key} for key in [*best, ""]],
            )
        key = best[0]
    keys = LabelKeys(key, one_hot=_one_hot_length(seen.get(key, [])), as_vector=key in vectors)
    if not keys.one_hot and any(len(set(found)) < len(found) for found in seen.get(key, [])):
        raise LayoutError(
            f"{some(survey.paths, 2)}: {key!r} repeats values within a record, so it seems to be a "
            "sequence, which no task here stores.",
            [{"task": "regression"}, {"label_key": ""}],
        )
    if not is_text(key):
        naming = [k for k in ranks if is_text(k) and _name_each_other(survey, key, k, seen)]
        keys.text_key = min(naming, key=lambda k: "synset" in k, default=None)
    named_by = f", named by {keys.text_key!r}" if keys.text_key else ""
    ledger.note(f"Labels are {'one-hot vectors ' * bool(keys.one_hot)}in {key!r}{named_by}.")
    return keys


def _are_byte_vectors(sample: list[Features], key: str) -> bool:
    """Class ids would not all be powers of 256."""
    cells = [cell for features in sample for cell in values.listed(features, key)[:1]]
    are_one_hot = all(
        isinstance(c, bytes) and len(c) <= 8 and c.strip(b"\0") == b"\1" for c in cells
    )
    return are_one_hot and any(cell[0] == 0 for cell in cells)


def _one_hot_length(seen: list[list[Label]]) -> int:
    lengths = {len(labels) for labels in seen if labels}
    is_binary = all(label in (0, 1) for labels in seen for label in labels)
    return max(lengths) if is_binary and len(lengths) == 1 and max(lengths) > 1 else 0


def _name_each_other(
    survey: Survey, key: str, text_key: str, seen: dict[str, list[list[Label]]]
) -> bool:
    if len(seen.get(key, [])) != len(seen[text_key]) or survey.keys[text_key].counts[1] != 1:
        return False
    pairs = {
        (tuple(a), tuple(b)) for a, b in zip(seen[key], seen[text_key], strict=True) if a and b
    }
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def labels_of(features: Features, keys: LabelKeys, texts: dict[int, str]) -> list[Label]:
    """One record's labels. `texts` collects the name that the records give each id."""
    labels = raw_labels(features, keys.key, as_vector=keys.as_vector)
    if keys.one_hot and labels:
        if len(labels) != keys.one_hot or any(label not in (0, 1) for label in labels):
            raise Fault(f"its {keys.key!r} is not a one-hot vector of {keys.one_hot} values")
        labels = [number for number, marked in enumerate(labels) if marked]
    if any(isinstance(label, int) and label < -1 for label in labels):
        raise Fault(f"its label {labels} is negative")
    labels = [label for label in labels if label != -1]
    for number, name in zip(labels, raw_labels(features, keys.text_key), strict=False):
        if isinstance(number, int) and texts.setdefault(number, str(name)) != name:
            raise Fault(f"its label {number} is called {name!r}, but {texts[number]!r} elsewhere")
    return list(dict.fromkeys(labels))


def name_ids(
    ids: set[int],
    known: dict[int, str],
    class_names: Sequence[str] | None,
    count: int,
    ledger: Ledger,
) -> dict[int, str]:
    """The class name of each id, in class order. `count` is the least number of classes."""
    if known:
        if min(known) == 1 and 0 in ids:
            raise LayoutError(
                f"The records use the label 0, but their label map starts at 1 ({known[1]!r}), so "
                "every name may be shifted. Correct the map, or move it away and give class_names."
            )
        if min(known):
            ledger.note(f"Ids from {min(known)} were mapped to labels from 0, by their names.")
        ordered = dict(sorted(known.items()))
        return dict(zip(ordered, names.class_list(ordered.values()), strict=True))
    top = max([*ids, count - 1])
    if class_names and not all(name.isdigit() for name in class_names):
        first = int(0 not in ids and top == len(class_names))
        if top - first >= len(class_names):
            raise LayoutError(
                f"The records use labels up to {top}, but class_names has {len(class_names)} "
                "names. "
                "Give one name for each id, in order."
            )
        if first:
            ledger.note("Ids from 1 were mapped to labels from 0, to match class_names.")
        return dict(enumerate(class_names, first))
    if top >= _MOST_CLASSES:
        raise LayoutError(
            f"The labels reach {top}, too high for class ids. Choose another label_key=."
        )
    if ids and min(ids) > 0 and not count:
        ledger.note(
            f"Labels start at {min(ids)} and nothing names them, so they were kept as they are, "
            "and "
            "class 0 is empty. class_names= or a label map would number them from 0."
        )
    return {number: str(number) for number in range(top + 1)}
