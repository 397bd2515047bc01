"""The web addresses of well-known licences."""

import re

_SPDX = {
    "mit": "MIT",
    "apache2": "Apache-2.0",
    "bsd2clause": "BSD-2-Clause",
    "bsd3clause": "BSD-3-Clause",
    "gpl2": "GPL-2.0-only",
    "gpl3": "GPL-3.0-only",
    "agpl3": "AGPL-3.0-only",
    "odbl1": "ODbL-1.0",
    "odbl": "ODbL-1.0",
    "odcby1": "ODC-By-1.0",
    "pddl1": "PDDL-1.0",
    "cdlapermissive1": "CDLA-Permissive-1.0",
    "cdlapermissive2": "CDLA-Permissive-2.0",
    "cdlasharing1": "CDLA-Sharing-1.0",
}
_CREATIVE_COMMONS = re.compile(r"(?:cc)?by(nc)?(sa|nd)?([1-4](?:\.5)?)")


def license_url(name: str) -> str:
    """Empty unless the name leaves no doubt: "CC BY" lacks a version, "Public Domain" a text."""
    if re.fullmatch(r"https?://[^\s<>\"]+", name):
        return name
    key = re.sub(r"licen[sc]e|version|v(?=\d)|\.0|[\s,_-]", "", name.lower())
    if key in ("cc0", "cc01"):
        return "https://creativecommons.org/publicdomain/zero/1.0/"
    if found := _CREATIVE_COMMONS.fullmatch(key):
        terms = "-".join(filter(None, ["by", found[1], found[2]]))
        return f"https://creativecommons.org/licenses/{terms}/{float(found[3])}/"
    return f"https://spdx.org/licenses/{_SPDX[key]}.html" if key in _SPDX else ""
