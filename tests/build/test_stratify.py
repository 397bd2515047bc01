import collections
import hashlib

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.helpers import labels, manifest, notes, write, write_classes
from tfds_catsdogs import prepare
from tfds_catsdogs.build.splits.stratify import assign

weights = st.lists(st.integers(1, 20), min_size=1, max_size=4)
fractions = weights.map(lambda ws: {f"s{n}": w / sum(ws) for n, w in enumerate(ws)})
strata = st.lists(st.sampled_from("abc"), min_size=1, max_size=120)
seeds = st.integers(0, 9)


def assert_within_one(classes, made, shares):
    counts = collections.Counter(zip(classes, made, strict=True))
    for name in set(classes):
        for split, share in shares.items():
            assert abs(counts[name, split] - share * classes.count(name)) <= 1


@given(strata, fractions, seeds)
def test_each_class_is_within_one_of_the_fractions(classes, shares, seed):
    assert_within_one(
        classes, assign(classes, list(map(str, range(len(classes)))), shares, seed), shares
    )


@given(strata, fractions, seeds)
def test_one_more_picture_moves_at_most_one_for_each_boundary(classes, shares, seed):
    keys = list(map(str, range(len(classes))))
    before, after = (
        assign(classes[:-1], keys[:-1], shares, seed),
        assign(classes, keys, shares, seed),
    )
    assert sum(old != new for old, new in zip(before, after, strict=False)) <= len(shares) - 1


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 30)), min_size=1), fractions, seeds)
def test_groups_stay_together_whatever_the_order(items, shares, seed):
    classes, keys = [c for c, _ in items], [str(k) for _, k in items]
    made = assign(classes, keys, shares, seed)
    assert len(set(zip(keys, made, strict=True))) == len(set(keys))
    assert assign(classes[::-1], keys[::-1], shares, seed) == made[::-1]


@given(st.integers(10, 60), st.integers(1, 8), seeds)
def test_pairs_of_copies_keep_the_fractions(singles, pairs, seed):
    keys = [f"s{n}" for n in range(singles)] + [f"p{n}" for n in range(pairs)] * 2
    shares = {"train": 0.7, "validation": 0.1, "test": 0.2}
    assert_within_one(["a"] * len(keys), assign(["a"] * len(keys), keys, shares, seed), shares)


def test_the_split_is_the_same_on_every_machine():
    keys = list("abcdefghij")
    first_two = sorted(keys, key=lambda key: hashlib.sha256(f"0:{key}".encode()).digest())[:2]
    made = assign(["x"] * 10, keys, {"train": 0.8, "test": 0.2}, 0)
    assert {key for key, split in zip(keys, made, strict=True) if split == "test"} == set(first_two)


@given(st.lists(st.sets(st.sampled_from("abc")), min_size=30, max_size=120), seeds)
def test_a_rare_tag_gets_its_share_among_common_ones(common, seed):
    tags = [names | {"animal"} for names in common] + [{"a", "b", "animal", "zebra"}] * 5
    assume(all(sum(tag in names for names in tags) > 5 for tag in "abc"))
    made = assign(tags, list(map(str, range(len(tags)))), {"train": 0.8, "test": 0.2}, seed)
    assert made[-5:].count("test") == 1
    assert abs(made.count("test") - len(made) / 5) <= 2


@pytest.mark.parametrize("shares", [{"a": 0.8, "b": 0.2}, {"a": 0.8, "b": 0.1, "c": 0.1}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_long_tail_of_tags_starves_no_split(shares, seed):
    random = np.random.default_rng(seed)
    pairs = [{"cat" if n % 2 else "dog", f"tag{n // 2}"} for n in range(40)]
    unique = [{f"x{n}", f"y{n}"} for n in range(40)]
    zipf = [set(map(str, random.zipf(1.3, 6))) for _ in range(200)]
    for tags in (pairs, unique, zipf):
        made = assign(tags, list(map(str, range(len(tags)))), shares, seed)
        for split, share in shares.items():
            assert made.count(split) == pytest.approx(share * len(tags), abs=0.02 * len(tags) + 1)


@pytest.mark.parametrize("seed", range(3))
def test_boxes_of_a_rare_class_are_stratified(make_source, seed):
    rows = [
        f"{n}.jpg,{name},1,1,9,9" for n in range(40) for name in ["ant", "zebra"][: 1 + (n < 10)]
    ]
    table = "\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows])
    source = make_source({**dict.fromkeys(f"{n}.jpg" for n in range(40)), "a.csv": table})
    assert manifest(prepare(source, split_seed=seed))["splits"]["test"]["class_counts"] == [8, 2]


def test_identical_files_stay_on_one_side(pets):
    write(pets, {f"cat/copy{n}.jpg": (pets / f"cat/{n}.jpg").read_bytes() for n in range(10)})
    found = labels(prepare(pets))
    assert all(found[f"cat/{n}.jpg"] == found[f"cat/copy{n}.jpg"] for n in range(10))
    assert list(found.values()).count(("test", "cat")) == 4


def test_fractions_divide_a_sources_own_train_split(tmp_path):
    source = write_classes(tmp_path / "s", {"train/a": 10, "train/b": 10, "test/a": 3})
    splits = prepare(source, splits={"train": 0.9, "validation": 0.1}).info.splits
    assert {name: split.num_examples for name, split in splits.items()} == {
        "train": 18,
        "validation": 2,
        "test": 3,
    }
    assert "had no effect" in notes(prepare(source, splits={"train": 0.5, "test": 0.5}))


def test_group_by_keeps_recordings_together(tmp_path):
    source = write(
        tmp_path / "s",
        [f"{c}/{c}{clip}_frame{n}.jpg" for c in "ab" for clip in range(5) for n in range(4)],
    )
    found = labels(prepare(source, group_by=r"(.+)_frame"))
    sides = {(name.split("_")[0], split) for name, (split, _) in found.items()}
    assert len(sides) == 10
    assert sum(split == "test" for _, split in sides) == 2
