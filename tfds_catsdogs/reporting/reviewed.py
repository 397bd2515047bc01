"""The findings that someone has looked at, and chosen to keep."""

from collections.abc import Collection, Iterable, Mapping, Set

from tfds_catsdogs.base.names import image_and_object
from tfds_catsdogs.build.fixes.matching import Names
from tfds_catsdogs.model.fixes import Action, AppliedFix
from tfds_catsdogs.reporting.checks import CHECKS
from tfds_catsdogs.reporting.data import Groups


def named_by(fixes: Iterable[AppliedFix], action: Action, stored: Collection[str]) -> set[str]:
    """The stored images, and objects in them. A fix for an image also names its stored crops."""
    targets = [fix["target"] for fix in fixes if fix["action"] == action]
    if not targets:
        return set()
    images = Names(image for name in stored for image in (name, image_and_object(name)[0]))
    found = set()
    for target in targets:
        image, number = (target, None) if target in images else image_and_object(target)
        suffix = "" if number is None else f"#object{number}"
        found |= {name + suffix for name in images.matching(image)}
    return found | {name for name in stored if image_and_object(name)[0] in found}


def reviewed(
    found: Mapping[str, object], fixes: Iterable[AppliedFix], stored: Set[str]
) -> dict[str, Groups]:
    """By check, the targets of each finding whose stored members are all kept."""
    kept, groups = named_by(fixes, "keep", stored), dict[str, Groups]()
    for key, check in CHECKS.items() if kept else ():
        for finding in check.findings(found):
            present = {
                t for t in finding.targets if t in stored or image_and_object(t)[0] in stored
            }
            if present and present <= kept:
                groups.setdefault(key, []).append(list(finding.targets))
    return groups
