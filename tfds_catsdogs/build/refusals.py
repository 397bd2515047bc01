"""Ends a refusal of a layout with what works: options that were tried, and rows in Python."""

import os
import posixpath
from collections.abc import Iterable, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, LayoutError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.build import classes
from tfds_catsdogs.layouts import resolver
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.masks.pairing import series_of
from tfds_catsdogs.layouts.protocol import LayoutSet, Options, Rank
from tfds_catsdogs.layouts.stated.reader import is_stated
from tfds_catsdogs.layouts.tables import columns
from tfds_catsdogs.layouts.tables.finding import Table
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.source.tree import Tree

# Each trial reads the source's annotations again.
_MOST_TRIALS = 12
_MOST_SHOWN = 5
_LONGEST_NAME = 30
_EXAMPLE_ENCODINGS = "'gbk' (Chinese), 'cp932' (Japanese), 'cp949' (Korean) or 'cp1251' (Russian)"
_OTHER_TARGETS = (
    '# In place of "label", a row may have "labels": [...], "target": 0.5, "mask": path or array,',
    '# or "objects": [{"label": "cat", "xyxy": (left, top, right, bottom)}].',
)


def with_remedies(error: LayoutError, evidence: Evidence, sets: Sequence[LayoutSet]) -> LayoutError:
    readings = [] if is_stated(evidence) else resolver.weigh_all(evidence, sets)
    others = [
        layout.option
        for layout, match in readings
        if layout.read and not (match.lacks and match.rank == Rank.TRACE)
    ]
    working = _working(error.options, evidence, sets)
    more = _working([one for one in others if one not in error.options], evidence, sets)
    working += [
        (options, outcome)
        for options, outcome in more
        if not any(o.items() <= options.items() for o, _ in working)
    ]
    lines = [str(error)]
    if working:
        lines.append("The source can be read with these options:")
        lines += [f"  {_spelled(options)}  gives {outcome}" for options, outcome in working]
    message = "\n".join(lines) + how_to_state(evidence)
    return LayoutError(message, [options for options, _ in working])


def how_to_state(evidence: Evidence) -> str:
    """The last lines of a refusal."""
    hint = ""
    if guessed := _guessed(evidence.tree):
        hint = f"\n{guessed} If names do not match, pass encoding=, such as {_EXAMPLE_ENCODINGS}."
    if is_stated(evidence):
        return hint
    code = "".join(f"\n  {line}" for line in (*_stating(evidence), *_OTHER_TARGETS))
    return f"{hint}\nYou can also list the images and their labels in Python:{code}"


def _spelled(options: Options) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def _working(
    candidates: Iterable[Options], evidence: Evidence, sets: Sequence[LayoutSet]
) -> list[tuple[Options, str]]:
    """Those under which the source reads, with what each gives. One may call for another."""
    pending, tried = list(candidates), list[Options]()
    found: list[tuple[Options, str]] = []
    while pending and len(tried) < _MOST_TRIALS and len(found) < _MOST_SHOWN:
        options = pending.pop(0)
        if not options or options in tried:
            continue
        tried.append(options)
        try:
            if outcome := _outcome(evidence, options, sets):
                found.append((options, outcome))
        except LayoutError as error:
            pending += [{**options, **more} for more in error.options if more not in tried]
        except DatasetError:
            continue
    return found


def _outcome(evidence: Evidence, options: Options, sets: Sequence[LayoutSet]) -> str:
    """In words; empty if a build would find too little."""
    config = evidence.config.changed(options)
    trial = Evidence(evidence.tree.for_trial(), config, evidence.card)
    if not (takers := [one for one in sets if one.takes(config)]):
        return ""
    scan = resolver.read(trial, resolver.suitable_set(trial, takers))
    ledger, limits = trial.tree.ledger, trial.tree.limits
    scan = classes.with_classes(scan, config.class_names, ledger)
    task = classes.choose_task(scan, config)
    lost, objects = len(ledger.lost_pictures), sum(len(s.objects) for s in scan.samples)
    if (
        not scan.samples
        or (task.has_classes and not scan.class_names)
        or limits.too_many_bad(lost, lost + len(scan.samples))
        or limits.too_many_bad(ledger.lost_objects, ledger.lost_objects + objects)
    ):
        return ""
    if task.has_classes and len(scan.class_names or ()) < 2 and options == {"labels": "names"}:
        return ""
    if any(name.startswith(("{", "[(", "[{")) for name in scan.class_names or ()):
        return ""  # A column of shapes, taken for classes.
    targets = some((name[:_LONGEST_NAME] for name in scan.class_names or scan.target_names), 4)
    return f"{task.title} of {counted(len(scan.samples), 'image')}: {targets}"


def _stating(evidence: Evidence) -> list[str]:
    """Code in which the user replaces the label, or writes the function called `your_own_...`."""
    tree = evidence.tree
    if not tree.pictures:
        return [
            'rows = [{"image": pixels, "label": label} for pixels, label in your_own_reader()]',
            "tfds_catsdogs.prepare(rows)",
        ]
    call = f"tfds_catsdogs.prepare({tree.title!r}, labels=rows)"
    plain = (one for one in series_of(tree.pictures) if not one.is_called_mask)
    example = next((path for one in plain for path in one.by_key.values()), tree.pictures[0])
    if not os.path.isdir(tree.title):
        return [f'rows = [{{"file": {example!r}, "label": "cat"}}]', call]
    if table := _simple_table(evidence):
        label = columns.titled_label(table)
        label = (columns.telling_columns(table) or [0])[0] if label is None else label
        titles = [table.header[n] if table.is_titled else n for n in (table.file_column, label)]
        arguments = "sep=None, engine='python', skipinitialspace=True"
        if not table.is_titled:
            arguments += ", header=None"
        target = f'"label": row[{titles[1]!r}]'
        files = table.cells(table.file_column)
        if columns.holds_boxes(table) or len(set(files)) < 0.9 * len(files):
            target = '"objects": your_own_objects(row)'
        return [
            "import pandas, tfds_catsdogs",
            f"table = pandas.read_csv({os.path.join(tree.title, table.path)!r}, {arguments})",
            f'rows = [{{"file": row[{titles[0]!r}], {target}}}',
            "        for _, row in table.iterrows()]",
            call,
        ]
    pattern = "*" + posixpath.splitext(example)[1]
    return [
        "import pathlib, tfds_catsdogs",
        f"files = sorted(pathlib.Path({tree.title!r}).rglob({pattern!r}))",
        'rows = [{"file": f, "label": f.parent.name} for f in files]',
        call,
    ]


def _simple_table(evidence: Evidence) -> Table | None:
    try:
        tables = evidence.for_trial().tables
    except DatasetError:
        return None
    fitting = (
        t for t in tables if names.suffix(t.path) in (".csv", ".tsv") and t.rows[0].line <= 2
    )
    return next(filter(columns.telling_columns, fitting), None)


def _guessed(tree: Tree) -> str:
    sentences = []
    for what, guessed in (("The text of", tree.guessed_text), ("The name", tree.guessed_names)):
        if guessed:
            guesses = some(sorted(set(guessed.values())))
            sentences.append(
                f"{what} {some(guessed, 2)} is not known to be Unicode, and was read as {guesses}."
            )
    return " ".join(sentences)


def warn_of_guessed_encodings(tree: Tree, scan: Scan) -> None:
    """No guess is reliable on a few names, so the user must look at them."""
    if not (guessed := _guessed(tree)):
        return
    found = scan.class_names or names.sorted_classes(c for s in scan.samples for c in s.classes)
    shown = some(sorted(found, key=str.isascii), 10) if TASKS[scan.task].has_classes else ""
    tree.ledger.warn(
        f"{guessed}{shown and f' The classes read: {shown}.'} If that is garbled, pass encoding=, "
        f"such as {_EXAMPLE_ENCODINGS}. Giving encoding= also ends this warning."
    )
