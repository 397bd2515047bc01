"""A pattern is suggested where names hold groups of alike images, and only there."""

import re

import numpy as np
import pytest
from PIL import Image

from tests.helpers import encoded, names_by_split, picture, write
from tfds_catsdogs import LeakWarning, evaluate, prepare, report


def view(track, frame):
    """Like the others of its track, but too noisy to pass for their copy."""
    noise = np.random.default_rng([track, frame]).normal(0, 30, (24, 32, 3))
    return encoded(Image.fromarray((np.asarray(picture(track)) + noise).clip(0, 255).astype("B")))


NAMINGS = {
    "last number": "{c}/video{t}_frame{f:03}.jpg",
    "numbered anew in each class": "{c}/{n:05}_{f:05}.jpg",
    "first word": "{c}/P{t} {f}-left-{r}.jpg",
    "last word": "{c}/{r}_patient{t}.jpg",
    "an export": "{c}/clip{t}_mp4-{f}_jpg.rf.{r:032x}.jpg",
}


def tracks(tmp_path, naming):
    names = {
        naming.format(c="ab"[t % 2], t=t, n=t // 2, f=f, r=(t * 6 + f) * 7919 % 1009): (t, f)
        for t in range(20)
        for f in range(6)
    }
    source = write(tmp_path / "s", {name: view(*place) for name, place in names.items()})
    return source, {name: track for name, (track, _) in names.items()}


@pytest.mark.parametrize("naming", NAMINGS)
def test_the_suggested_pattern_keeps_each_track_whole(tmp_path, naming):
    source, track_of = tracks(tmp_path, NAMINGS[naming])
    found, splits = report(source), names_by_split(prepare(source))
    trained = {track_of[name] for name in splits["train"]}
    leaked = sum(track_of[name] in trained for name in splits["test"])
    assert found["leaked"]["test"]["relatives"] == leaked > 20
    assert sorted(map(len, found["related"])) == [6] * 20

    builder = prepare(source, group_by=found["suggested_group_by"])
    train, test = (
        {track_of[name] for name in names_by_split(builder)[s]} for s in ("train", "test")
    )
    assert len(test) == 4 and not train & test
    again = report(builder)
    assert again["suggested_group_by"] is None and not again["related_leaks"]


@pytest.mark.parametrize("naming", ["{c}/{c}.{r}.jpg", "{c}/IMG_{f}_{r}.jpg", "{c}/{r} ({f}).jpg"])
def test_names_that_say_nothing_give_no_pattern(tmp_path, naming):
    assert report(tracks(tmp_path, naming)[0])["suggested_group_by"] is None


def test_the_build_and_the_scores_count_the_same_leaks(tmp_path):
    source, _ = tracks(tmp_path, NAMINGS["last number"])
    with pytest.warns(LeakWarning, match="pass group_by=") as warned:
        builder = prepare(source, duplicates="group")
    found = report(builder)
    assert re.search("group_by=r'(.*)'", str(warned[0].message))[1] == found["suggested_group_by"]
    scores = evaluate(
        builder, [{"image": name, "label": "a"} for name in names_by_split(builder)["test"]]
    )
    assert len(scores["without_leaks"]["leaked"]) == found["leaked"]["test"]["relatives"] > 0


def test_a_regression_and_crops_get_a_pattern_too(tmp_path):
    source, track_of = tracks(tmp_path, NAMINGS["last number"])
    numbers = [{"file": source / name, "target": t + 0.5} for name, t in track_of.items()]
    objects = [{"label": "a", "xyxy": [0, 0, 32, 24]}]
    boxes = [{"file": source / name, "objects": objects} for name in track_of]
    for found in (report(numbers), report(boxes, label_from="object_crops")):
        assert found["suggested_group_by"] and sorted(map(len, found["related"])) == [6] * 20
