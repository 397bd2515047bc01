"""Advice is written with Python's options. A user of the command needs its flags."""

import re
import shlex

_OPTION = re.compile(r"\b([a-z][a-z_]*)=(True|r?'[^']*')?")


def as_flags(advice: str) -> str:
    """`duplicates='group' and resplit=True` becomes `--duplicates group and --resplit`.

    It is for our own sentences. A user's text, such as a file name, must not pass through it.
    """

    def flag(found: re.Match[str]) -> str:
        name, value = "--" + found[1].replace("_", "-"), found[2]
        if value in (None, "True"):
            return name
        return f"{name} {shlex.quote(value.removeprefix('r')[1:-1])}"

    return _OPTION.sub(flag, advice)
