"""A dataset through any sequence of edits, sources, fixes and releases.

The truth is planted. Each image shows a numbered scene, its class follows from that number, and
the scene is in its name. A clip is two scenes in a row.
"""

import collections
import io
import pathlib
import shutil
import tempfile
import warnings

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from PIL import Image

from tests.helpers import encoded, manifest, picture, write
from tfds_catsdogs import DatasetError, LeakWarning, diff, folds, prepare, publish
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import StoredDataset

CLASSES = ("ant", "cat", "dog")
Stored = collections.namedtuple("Stored", "split label data")


def scene_of(name):
    return int(name.rpartition("scene")[2].partition("_")[0])


def drawn(scene, quality=90):
    return encoded(picture(scene, (48, 64)), quality=quality)


def read(builder):
    stored = StoredDataset(builder)
    return {
        example.name: Stored(split, stored.class_names[example.targets.labels[0]], example.data)
        for split in stored.splits
        for example in stored.examples(split)
    }


class Growing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = pathlib.Path(tempfile.mkdtemp())
        self.sources, self.options, self.fixes = ["m"], {}, {}
        self.scenes = self.files = 0
        self.baseline = self.last = None
        self.only_fixes_changed = False
        for _ in range(16):
            self.add("m", "", self.new_scene(CLASSES[1:]))

    def teardown(self):
        shutil.rmtree(self.root)

    def new_scene(self, classes=CLASSES):
        self.scenes += 1
        return self.scenes if self.class_of(self.scenes) in classes else self.new_scene(classes)

    def class_of(self, scene):
        return CLASSES[scene // 2 % 3]

    def add(self, source, split, scene, data=None):
        self.files += 1
        name = f"{split}{self.class_of(scene)}/clip{scene // 2}_scene{scene}_{self.files}.jpg"
        write(self.root / source, {name: data or drawn(scene)})

    def paths(self):
        return sorted(path for s in self.sources for path in (self.root / s).rglob("*.jpg"))

    def name_of(self, path):
        parts = path.relative_to(self.root).parts
        return "/".join(parts if self.sources[1:] else parts[1:])

    def folder_for(self, data, source):
        return data.draw(st.sampled_from(["train/", "test/"])) if source == "a" else ""

    @rule(data=st.data(), kind=st.sampled_from(["new", "identical", "near"]))
    def add_an_image(self, data, kind):
        source, path = (data.draw(st.sampled_from(one)) for one in (self.sources, self.paths()))
        scene = self.new_scene() if kind == "new" else scene_of(path.name)
        content = {"identical": path.read_bytes(), "near": drawn(scene, 60 + self.files % 25)}
        self.add(source, self.folder_for(data, source), scene, content.get(kind))

    @rule(data=st.data(), kind=st.sampled_from(["remove", "recompress", "rename"]))
    def edit_an_image(self, data, kind):
        path = data.draw(st.sampled_from([p for p in self.paths() if self.root / "m" in p.parents]))
        self.fixes.pop(path, None)
        if kind == "recompress":
            path.write_bytes(encoded(Image.open(path), quality=85))
        elif kind == "rename":
            path.rename(path.with_stem(path.stem + "r"))
        else:
            path.unlink()

    @precondition(lambda self: len(self.sources) < 3)
    @rule(data=st.data())
    def add_a_source(self, data):
        """`a` has splits of its own, and may hold copies of what is there."""
        source = data.draw(st.sampled_from([s for s in "az" if s not in self.sources]))
        for split in ("train/", "test/") if source == "a" else ("", ""):
            for name in CLASSES:
                self.add(source, split, self.new_scene([name]))
        for path in data.draw(st.lists(st.sampled_from(self.paths()), max_size=2)):
            self.add(source, self.folder_for(data, source), scene_of(path.name), path.read_bytes())
        self.sources.append(source)

    @rule(data=st.data(), fix=st.sampled_from(["exclude", "relabel", "move"]))
    def add_a_fix(self, data, fix):
        """Under the name that the image has now, which a later source changes."""
        path = data.draw(st.sampled_from([p for p in self.paths() if p not in self.fixes]))
        value = {"relabel": "dog", "move": data.draw(st.sampled_from(["train", "test"]))}.get(fix)
        self.fixes[path] = fix, self.name_of(path), value
        self.only_fixes_changed = True

    @rule(
        options=st.fixed_dictionaries(
            {},
            optional={
                "folds": st.just(2),
                "group_by": st.just(r"(clip\d+)_"),
                "duplicates": st.sampled_from(["group", "drop", "drop_leaks"]),
                "image_size": st.just((24, 32)),
                "resplit": st.just(True),
            },
        )
    )
    def choose_options(self, options):
        self.options = options

    @rule(new_images=st.sampled_from(["split", "train"]))
    def release(self, new_images):
        entry = publish(self.last[0], "pets", self.root / "catalog")
        self.baseline = {"based_on": entry, "new_images": new_images}, self.last[1], self.last[3]

    def build(self, data_dir):
        fixes = {"exclude": [], "relabel": {}, "move": {}}
        for fix, name, value in self.fixes.values():
            if fix == "exclude":
                fixes[fix].append(name)
            else:
                fixes[fix][name] = value
        options = self.options | (self.baseline[0] if self.baseline else {})
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            sources = [self.root / source for source in self.sources]
            return prepare(sources, data_dir, fixes=fixes, **options), caught

    @invariant()
    def the_promises_hold(self):
        shutil.rmtree(self.root / "fresh", ignore_errors=True)
        fresh, caught = self.build(self.root / "fresh")
        builder, _ = self.build(self.root / "data")
        stored = read(builder)
        assert list(stored.items()) == list(read(fresh).items())
        assert [row.name for row in contents.listed(builder.data_path).rows] == list(stored)
        files = {self.name_of(path): path for path in self.paths()}
        self.check_images_and_fixes(builder, stored, files)
        self.check_leaks(stored, files, caught)
        fold_of = self.check_folds(builder, stored, files)
        if self.baseline:
            self.check_baseline(builder, stored, files)
        if self.only_fixes_changed:
            moved = {self.name_of(p) for p, (fix, *_) in self.fixes.items() if fix == "move"}
            for name in stored.keys() & self.last[1].keys() - moved:
                assert stored[name].split == self.last[1][name].split
                assert fold_of.get(name) == self.last[2].get(name)
        originals = {name: (files[name], files[name].read_bytes()) for name in stored}
        self.last, self.only_fixes_changed = (builder, stored, fold_of, originals), False

    def check_images_and_fixes(self, builder, stored, files):
        skipped = {entry["path"] for entry in StoredDataset(builder).outcomes()["skipped"]}
        assert stored.keys() | skipped == files.keys() and not stored.keys() & skipped
        for name, (split, label, data) in stored.items():
            fix, _, value = self.fixes.get(files[name], ("", "", ""))
            assert fix != "exclude"
            assert label == (value if fix == "relabel" else self.class_of(scene_of(name)))
            assert fix != "move" or split == value
            image = Image.open(io.BytesIO(data))
            expected = picture(scene_of(name), image.size[::-1])
            assert np.abs(np.asarray(image, int) - np.asarray(expected)).mean() < 6

    def keys(self, name, files):
        """What an image shares with its relatives, as far as this build can know."""
        found = [files[name].read_bytes()]
        if self.baseline or self.options.keys() & {"folds", "duplicates"}:
            found.append(scene_of(name))
        if "group_by" in self.options:
            found.append(f"clip {scene_of(name) // 2}")
        return found

    def check_leaks(self, stored, files, caught):
        sides = collections.defaultdict(set)
        for name, example in stored.items():
            for key in self.keys(name, files):
                sides[key].add(example.split)
        leaks = [key for key, splits in sides.items() if len(splits) > 1]
        assert bool(leaks) == any(one.category is LeakWarning for one in caught)
        has_moves = any(fix == "move" for fix, *_ in self.fixes.values())
        has_own_splits = "a" in self.sources and "resplit" not in self.options
        if not (has_moves or self.baseline or has_own_splits):
            assert not leaks
        if self.options.get("duplicates") in ("drop", "drop_leaks"):
            assert all(isinstance(key, str) for key in leaks)

    def check_folds(self, builder, stored, files):
        if "folds" not in self.options:
            with pytest.raises(DatasetError, match="has no folds"):
                folds(builder)
            return {}
        dataset, fold_of, by_key = StoredDataset(builder), {}, {}
        for number, (_, held_out) in enumerate(folds(builder)):
            for example in dataset.examples(held_out):
                fold_of[example.name] = number
                for key in self.keys(example.name, files):
                    assert by_key.setdefault(key, number) == number
        assert fold_of.keys() == {name for name in stored if stored[name].split == "train"}
        return fold_of

    def check_baseline(self, builder, stored, files):
        options, before, originals = self.baseline
        classes = contents.listed(options["based_on"]).class_names
        assert manifest(builder)["class_names"][: len(classes)] == classes
        old = {path: (before[name].split, data) for name, (path, data) in originals.items()}
        scenes = collections.defaultdict(set)
        for name, example in before.items():
            scenes[scene_of(name)].add(example.split)
        for name, example in stored.items():
            path, had = files[name], scenes[scene_of(name)]
            if self.fixes.get(path, [""])[0] == "move":
                continue
            if path in old and old[path][1] == path.read_bytes():
                assert example.split == old[path][0]
            elif had == {"train"} or (options["new_images"] == "train" and not had):
                assert example.split == "train"
            elif had == {"test"} and "group_by" not in self.options:
                assert example.split == "test"
        for name, path in files.items():
            is_same = path in old and old[path][1] == path.read_bytes()
            if is_same and old[path][0] == "test" and "duplicates" not in self.options:
                assert name in stored or self.fixes[path][0] == "exclude"
        if options["new_images"] == "train":
            held_out = [
                n for n, e in stored.items() if e.split == "test" and files[n] not in self.fixes
            ]
            assert len(held_out) <= sum(example.split == "test" for example in before.values())
        unchanged = {name for name, path in files.items() if path in old}
        assert not unchanged & {
            one["path"] for one in diff(options["based_on"], builder)["renamed"]
        }


TestGrowing = pytest.mark.slow(Growing.TestCase)
TestGrowing.settings = settings(
    max_examples=max(settings.default.max_examples // 3, 1), stateful_step_count=10
)
