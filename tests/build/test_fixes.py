import json
import re

import numpy as np
import pytest
import tensorflow_datasets as tfds
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.helpers import (
    DUMMY,
    PROGRAMS,
    examples,
    labels,
    listed,
    manifest,
    notes,
    write,
    write_classes,
)
from tfds_catsdogs import DatasetError, diff, prepare, publish, report
from tfds_catsdogs.build.fixes.matching import Names
from tfds_catsdogs.store import freshness


def classes(builder):
    return manifest(builder)["class_names"]


def test_a_file_excludes_relabels_merges_drops_and_moves(tmp_path):
    source = write_classes(tmp_path / "s", {"cat": 10, "dog": 10, "kitten": 5, "other": 3})
    before = labels(prepare(source))
    leaving = next(n for n, (split, _) in before.items() if split == "test" and "dog" in n)
    fixes = tmp_path / "fixes.yaml"
    fixes.write_text(
        "exclude: [cat/1.jpg]\nrelabel: {cat/2.jpg: dog}\nrename: {kitten: cat, other: null}\n"
        f"move: {{{leaving}: train}}\n"
    )
    builder = prepare(source, fixes=fixes)
    expected = {n: (s, c.replace("kitten", "cat")) for n, (s, c) in before.items() if c != "other"}
    del expected["cat/1.jpg"]
    expected |= {"cat/2.jpg": (before["cat/2.jpg"][0], "dog"), leaving: ("train", "dog")}
    assert labels(builder) == expected
    assert classes(builder) == ["cat", "dog"]
    assert listed(builder, "skipped")["cat/1.jpg"] == "excluded (fixes.yaml, line 1)"
    assert [fix["matches"] for fix in report(builder)["fixes"]] == [1] * 5
    page = (publish(builder, "pets", tmp_path / "catalog") / "index.html").read_text()
    assert "relabel cat/2.jpg to dog" in page and str(tmp_path) not in page


def test_editing_the_file_rebuilds_and_a_lost_file_does_not(pets, tmp_path, capsys):
    fixes = write(tmp_path, {"f.yaml": "exclude: [cat/1.jpg]"}) / "f.yaml"
    options = {"source": str(pets), "fixes": str(fixes)}

    def names():
        found = tfds.load("catsdogs_local", builder_kwargs=options, split="all")
        return {example["image/filename"].numpy().decode() for example in found}

    assert "cat/1.jpg" not in names()
    fixes.write_text("exclude: [cat/2.jpg]")
    assert {"cat/1.jpg", "cat/2.jpg"} & names() == {"cat/1.jpg"}
    assert "1 image added, 1 removed" in capsys.readouterr().err
    fixes.unlink()
    assert "cat/2.jpg" not in names()
    write(pets, ["cat/new.jpg"])
    with pytest.raises(DatasetError, match=r"f\.yaml does not exist"):
        names()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "exclude: []\nrelable:\n  a: b",
            "line 2: 'relable' is no kind of fix. Did you mean 'relabel'",
        ),
        ("exclude:\n  - **/a.jpg", "line 2: this is not valid YAML"),
        ("relabel:\n  - cat/1.jpg", "line 2: relabel takes images with their labels"),
        ("relabel:\n\n  cat/1.jpg: dgo", "line 3: .* no class 'dgo'. Did you mean 'dog'"),
        ("relabel:\n  cat/1.jpg: [cat, dog]", "line 2: .* takes one label"),
        ("rename:\n  cat:", "line 2: a value is missing"),
        ("move:\n  cat/1.jpg: tset", "line 2: .* no split 'tset'"),
        ("move:\n  a: test\n  a: train", r"line 3: .*\(f.yaml, line 2\)"),
        ("- cat/1.jpg", "line 1: begin with"),
    ],
)
def test_a_mistake_gives_its_line(pets, tmp_path, text, message):
    with pytest.raises(DatasetError, match=f"f.yaml, {message}"):
        prepare(pets, fixes=write(tmp_path, {"f.yaml": text}) / "f.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_names_stay_text(make_source, tmp_path, encoding):
    source = make_source(["007/a[1].jpg", "007/é.jpg", "no/b.jpg", "1.10/c.jpg", "1.10/d.jpg"])
    text = "rename: {007: yes, no: 'null'}\r\nexclude:\r\n- .\\1.10\\d.jpg\r\n- 007/e\u0301.jpg\r\n"
    text += "relabel:\r\n  007/a[1].jpg: 1.10\r\n  1.10/c.jpg: yes\r\n"
    (tmp_path / "f.yaml").write_bytes(text.encode(encoding))
    found = {name: c for name, (_, c) in labels(prepare(source, fixes=tmp_path / "f.yaml")).items()}
    assert found == {"007/a[1].jpg": "1.10", "no/b.jpg": "null", "1.10/c.jpg": "yes"}


def test_an_entry_that_matches_nothing_is_reported_with_the_nearest_name(pets, command):
    fixes = {"exclude": ["cta/7.jpg", "dgo/**"], "rename": {"Dog": "pup"}}
    with pytest.warns(UserWarning, match="cta/7.jpg .* matches nothing"):
        builder = prepare(pets, fixes=fixes)
    nearest = {fix["target"]: fix["nearest"] for fix in report(builder)["unmatched_fixes"]}
    assert nearest == {"cta/7.jpg": "cat/7.jpg", "dgo/**": "dog/**", "Dog": "dog"}
    assert "the nearest name is cat/7.jpg" in notes(builder)
    assert command("report", builder.data_path, "--fail-on", "unmatched_fixes") == 1


def test_excluding_a_folder_or_a_bad_file(pets):
    copies = {f"cleaned/{p.parent.name}/{p.name}": p.read_bytes() for p in pets.glob("*/*")}
    write(pets, {**copies, "cat/bad.jpg": b"x"})
    builder = prepare(pets, on_error="raise", fixes={"exclude": ["cleaned/**", "cat/bad.jpg"]})
    assert classes(builder) == ["cat", "dog"]
    assert len(labels(builder)) == 20 and len(listed(builder, "skipped")) == 21


@pytest.mark.parametrize("names", [["dog", "feline"], ["dog", "cat", "kitten"]])
def test_class_names_may_be_the_fixed_or_the_source_names(tmp_path, names):
    source = write_classes(tmp_path / "s", {"cat": 3, "dog": 3, "kitten": 3, "other": 3})
    fixes = {"rename": {"cat": "feline", "kitten": "feline"}}
    builder = prepare(source, class_names=names, fixes=fixes)
    assert classes(builder) == ["dog", "feline"] and len(labels(builder)) == 9


def test_swapping_two_names_swaps_the_labels(pets):
    builder = prepare(pets, fixes={"rename": {"cat": "dog", "dog": "cat"}})
    assert classes(builder) == ["cat", "dog"] and labels(builder)["cat/1.jpg"][1] == "dog"


@pytest.fixture(scope="module")
def unfixed(tmp_path_factory):
    source = write_classes(tmp_path_factory.mktemp("s"), {"a": 9, "b": 12, "c": 4})
    write(source, {"a/copy.jpg": (source / "a/1.jpg").read_bytes()})
    data_dir = tmp_path_factory.mktemp("data")
    return source, data_dir, labels(prepare(source, data_dir))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*in train before")
@given(data=st.data())
def test_a_fix_moves_no_other_picture(unfixed, data):
    source, data_dir, before = unfixed
    some = st.lists(st.sampled_from(sorted(before)), max_size=6)
    fixes = {
        "exclude": data.draw(some),
        "relabel": dict.fromkeys(data.draw(some), "b"),
        "move": dict.fromkeys(data.draw(some), "test"),
        "rename": data.draw(st.sampled_from([{}, {"c": "a"}, {"c": None}])),
    }
    for name, (split, _) in labels(prepare(source, data_dir, fixes=fixes)).items():
        assert split == ("test" if name in fixes["move"] else before[name][0])


def test_excluding_the_copy_that_drop_kept_brings_back_the_other(pets):
    write(pets, {"cat/z.jpg": (pets / "cat/1.jpg").read_bytes()})
    before = labels(prepare(pets, duplicates="drop"))
    after = labels(prepare(pets, duplicates="drop", fixes={"exclude": ["cat/1.jpg"]}))
    before["cat/z.jpg"] = before.pop("cat/1.jpg")
    assert after == before


@pytest.mark.parametrize(
    "export", ["coco", "coco-polygons", "yolo-pose", "yolo-oriented", "tfrecord"]
)
def test_classes_of_objects_merge_and_drop(export):
    source = DUMMY / "roboflow" / export
    plain = prepare(source)
    before, cat = examples(plain), classes(plain).index("cat")
    merged = prepare(source, fixes={"rename": {"dog": "pet", "cat": "pet"}})
    dropped = prepare(source, fixes={"rename": {"cat": None}})
    assert "cat" not in classes(merged) + classes(dropped)
    after_merging, after_dropping = examples(merged), examples(dropped)
    for name, example in before.items():
        objects = example["objects"]
        assert {classes(merged)[n] for n in after_merging[name]["objects"]["label"]} <= {"pet"}
        for key in objects.keys() - {"label"}:
            np.testing.assert_array_equal(after_merging[name]["objects"][key], objects[key])
            kept = objects[key][objects["label"] != cat]
            assert after_dropping[name]["objects"][key].tolist() == kept.tolist()


def test_one_object_or_its_crop_is_fixed_by_its_number():
    source, both = DUMMY / "roboflow/coco", "train/both_jpg.rf.01.jpg"
    crops = labels(prepare(source, label_from="object_crops"))
    first, second = crops[f"{both}#object0"][1], crops[f"{both}#object1"][1]
    fixes = {"exclude": [f"{both}#object0"], "relabel": {f"{both}#object1": first}}
    fixed = labels(prepare(source, label_from="object_crops", fixes=fixes))
    assert first != second and f"{both}#object0" not in fixed
    assert fixed[f"{both}#object1"] == ("train", first)
    boxes = prepare(source, fixes=fixes)
    assert [classes(boxes)[n] for n in examples(boxes)[both]["objects"]["label"]] == [first]
    with pytest.raises(DatasetError, match=r"has objects of 2 classes\. Name one object"):
        prepare(source, fixes={"relabel": {both: "cat"}})


def test_classes_of_masks_merge_and_drop():
    source = DUMMY / "roboflow/mask"
    plain = prepare(source)
    for rename, becomes in [({"cat": "dog"}, "dog"), ({"cat": None}, "background")]:
        fixed = prepare(source, fixes={"rename": rename})
        table = np.array([classes(fixed).index(c.replace("cat", becomes)) for c in classes(plain)])
        after = examples(fixed)
        for name, example in examples(plain).items():
            assert (after[name]["segmentation_mask"] == table[example["segmentation_mask"]]).all()
    void = prepare(source, fixes={"rename": {"background": None}})
    assert classes(void) == classes(plain)[1:]
    assert all(255 in example["segmentation_mask"] for example in examples(void).values())


def test_tags_and_numbers_are_relabelled(make_source):
    files = dict.fromkeys(f"{n}.jpg" for n in range(5))
    tags = "file,cat,dog\n" + "".join(f"{n}.jpg,1,{n % 2}\n" for n in range(5))
    fixes = {"relabel": {"0.jpg": ["dog", "cat"], "1.jpg": []}}
    found = examples(prepare(make_source({**files, "labels.csv": tags}), fixes=fixes))
    assert [found[f"{n}.jpg"]["labels"].tolist() for n in range(3)] == [[0, 1], [], [0]]
    scores = "file,score\n" + "".join(f"{n}.jpg,{n}.5\n" for n in range(5))
    source = make_source({**files, "labels.csv": scores}, "scores")
    assert examples(prepare(source, fixes={"relabel": {"0.jpg": 7}}))["0.jpg"]["target"] == [7]


def test_through_tfds_build(run, pets, data_dir, tmp_path):
    earlier = publish(pets, "pets", tmp_path / "catalog")
    more = write_classes(tmp_path / "more", {"bird": 5})
    config = {
        "name": "weekly",
        "source": [str(pets), str(more)],
        "fixes": {"exclude": ["pets/cat/1.jpg"]},
        "based_on": str(earlier),
        "folds": 2,
    }
    arguments = ["--imports", "tfds_catsdogs", "--config", json.dumps(config)]
    beam = ["--beam_pipeline_options", "runner=FnApiRunner"]
    run(PROGRAMS / "tfds", "build", "catsdogs_local", *arguments, "--data_dir", data_dir, *beam)
    built = tfds.builder_from_directory(data_dir / "catsdogs_local/weekly/1.0.0")
    del config["name"]
    assert classes(built) == ["cat", "dog", "bird"]
    assert list(labels(built).items()) == list(labels(prepare(**config)).items())


@pytest.mark.filterwarnings("ignore:.*(in train before|ids shifted)")
def test_a_fix_keeps_its_image_as_sources_come_and_go(pets, tmp_path):
    more = write(tmp_path / "more", ["Cat/new.jpg", "dog/2.jpg"])
    namesake = write(tmp_path / "other/pets", ["cat/x.jpg", "dog/x.jpg"])
    fixes = {"exclude": ["cat/1.jpg", "pets/dog/2.jpg", "dog/3*"], "rename": {"cat": "puss"}}
    alone = prepare(pets, fixes=fixes)
    assert len(labels(alone)) == 17
    for sources, prefix in (([pets, more], "pets"), ([pets, namesake], f"{tmp_path.name}/pets")):
        builder = prepare(sources, fixes=fixes)
        gone = [f"{prefix}/{name}" for name in ("cat/1.jpg", "dog/2.jpg", "dog/3.jpg")]
        assert list(listed(builder, "skipped")) == gone and "puss" in classes(builder)
        assert not diff(alone, builder)["renamed"] and not diff(builder, alone)["renamed"]
    with pytest.raises(DatasetError, match=r"several sources .* more/dog/2.jpg, pets/dog/2.jpg"):
        prepare([pets, more], fixes={"exclude": ["dog/2.jpg"]})
    with pytest.raises(DatasetError, match=r"already gives pets/cat/1\.jpg"):
        prepare([pets, more], fixes={"move": {"cat/1.jpg": "test", "pets/cat/1.jpg": "train"}})


@pytest.mark.filterwarnings("ignore:.*(in train before|ids shifted)")
def test_a_fix_that_may_have_found_another_image_is_warned_of(pets, tmp_path):
    namesake = write(tmp_path / "cat", ["x/2.jpg", "y/3.jpg"])
    write(pets, ["cat/x/2.jpg"])
    with pytest.warns(
        UserWarning, match=r"applied to cat/x/2\.jpg.* change it to pets/cat/x/2\.jpg"
    ):
        prepare([pets, namesake], fixes={"exclude": ["cat/x/2.jpg"]})
    fixes = {"relabel": {"dog/9.jpg": "cat"}}
    prepare(pets, fixes=fixes)
    (pets / "dog/9.jpg").unlink()
    with pytest.warns(UserWarning, match=r"dog/9\.jpg now means more/dog/9\.jpg"):
        prepare([pets, write(tmp_path / "more", ["dog/9.jpg", "cat/x.jpg"])], fixes=fixes)


def test_a_file_moved_between_sources_is_renamed(pets, tmp_path):
    sources = [pets, write_classes(tmp_path / "more", {"ant": 2, "bee": 2})]
    before = publish(sources, "pets", tmp_path / "catalog")
    (tmp_path / "more/cat").mkdir()
    (pets / "cat/1.jpg").rename(tmp_path / "more/cat/1.jpg")
    assert [one["new"] for one in diff(before, sources)["renamed"]] == ["more/cat/1.jpg"]


def test_a_fixes_file_obeys_the_size_limit(pets, tmp_path):
    fixes = write(tmp_path, {"f.yaml": "exclude: [cat/1.jpg]"}) / "f.yaml"
    with pytest.raises(DatasetError, match=r"f\.yaml is over the limit of 10 .*max_annotation"):
        prepare(pets, fixes=fixes, limits={"max_annotation_bytes": 10})


@settings(max_examples=10 * settings.default.max_examples)
@given(
    st.lists(st.text("ab/", min_size=1, max_size=7), max_size=12, unique=True),
    st.lists(st.sampled_from(["a", "b", "ab", "/", "*", "**", "**/", "?"]), max_size=6),
)
def test_patterns_match_as_a_regular_expression_would(names, parts):
    pattern = re.sub(r"\*{3,}", "**", "".join(parts))
    assume(re.search("[*?]", pattern))
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    fits = re.compile(re.sub(r"\*\*/|\*\*|\*|\?", lambda m: meanings[m[0]], pattern)).fullmatch
    assert Names(names).matching(pattern) == list(filter(fits, names))


def test_a_pattern_with_many_stars_ends():
    names = Names(["a" * 200 + "c" + "b", "a" * 200 + "b/b"])
    assert names.matching("*a" * 60 + "b") == []
    assert names.matching("**a" * 60 + "*/b") == ["a" * 200 + "b/b"]


@pytest.fixture
def boxes(make_source):
    """The first box on 0.jpg is bad."""
    rows = ["0.jpg,cat,5,5,5,5", "0.jpg,cat,1,1,9,9", "0.jpg,dog,9,9,20,20", "0.jpg,dog,2,2,20,20"]
    rows += ["1.jpg,cat,1,1,9,9", "2.jpg,dog,1,1,9,9"]
    table = "\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows])
    return make_source({**dict.fromkeys(f"{n}.jpg" for n in range(3)), "a.csv": table})


@pytest.mark.parametrize("class_names", [None, ["dog"]])
def test_an_object_keeps_the_number_that_it_was_read_with(boxes, class_names):
    options = {"class_names": class_names, "fixes": {"exclude": ["0.jpg#object2"]}}
    builder = prepare(boxes, **options)
    assert examples(builder)["0.jpg"]["objects"]["bbox"][-1, 0] == pytest.approx(2 / 24)
    assert manifest(builder)["object_numbers"]["0.jpg"] == ([3] if class_names else [1, 3])
    assert "0.jpg#object3" in labels(prepare(boxes, label_from="object_crops", **options))


def test_fixes_whose_numbers_an_upgrade_shifts_are_warned_of(boxes, monkeypatch):
    fixes = {"exclude": ["0.jpg#object1", "1.jpg#object0"]}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(freshness, "READER_REVISION", 3)
        prepare(boxes, fixes=fixes)
    with pytest.warns(UserWarning, match=r"affects 0.jpg#object1\. Earlier releases did not count"):
        prepare(boxes, fixes=fixes)
