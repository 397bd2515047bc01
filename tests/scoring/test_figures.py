"""Against scikit-learn and pycocotools, which read the owner's own annotation files."""

import contextlib
import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn import metrics

import tfds_catsdogs as cd
from tests.adapter import painted
from tests.helpers import DUMMY, SHARED, encoded, needs_shared, picture, write


def built(targets, key, **extra):
    rows = [
        {"file": f"{n}.png", "image": picture(n, (4, 4)), key: one, "split": "test"}
        | {name: values[n] for name, values in extra.items()}
        for n, one in enumerate(targets)
    ]
    return cd.prepare(rows)


def scored(builder, targets, key):
    rows = [{"file": f"{n}.png", key: one} for n, one in enumerate(targets)]
    return cd.evaluate(builder, rows[::-1], find_leaks=False)


def assert_macro_figures(scores, true, guessed, names):
    expected = metrics.precision_recall_fscore_support(true, guessed, zero_division=0)
    for figure, values in zip(("precision", "recall", "f1", "support"), expected, strict=True):
        assert [scores["per_class"][name][figure] for name in names] == pytest.approx(values)
        assert figure == "support" or scores[figure] == pytest.approx(values.mean())
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(true, guessed))


def test_classes():
    random = np.random.default_rng(0)
    true = random.choice(list("abcd"), 90, p=[0.5, 0.3, 0.15, 0.05])
    guessed = np.where(random.random(90) < 0.6, true, random.choice(list("abc"), 90))
    guessed[guessed == "d"] = "a"
    scores = scored(built([*true, None], "label"), [*guessed, "a"], "label")
    assert_macro_figures(scores, true, guessed, "abcd")
    assert scores["confusion"] == metrics.confusion_matrix(true, guessed).tolist()
    assert (scores["images"], scores["unlabelled"]) == (90, 1)
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores


def test_tags():
    random = np.random.default_rng(0)
    true = random.random((50, 3)) < 0.4
    guessed = true ^ (random.random((50, 3)) < 0.2)
    lists = [[np.array(list("abc"))[row].tolist() for row in one] for one in (true, guessed)]
    scores = scored(built(lists[0], "labels"), lists[1], "labels")
    assert_macro_figures(scores, true, guessed, "abc")
    assert scores["micro_f1"] == pytest.approx(metrics.f1_score(true, guessed, average="micro"))
    assert scores["confusion"] == metrics.multilabel_confusion_matrix(true, guessed).tolist()


def test_numbers():
    random = np.random.default_rng(0)
    true = random.normal([10, 1000], [1, 50], (40, 2)).astype("f")
    guessed = true + random.normal(0, [0.5, 10], (40, 2))
    builder = built(true.tolist(), "target")
    scores = scored(builder, guessed, "target")
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(true, guessed))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(true, guessed))
    assert scores["r2"] == pytest.approx(metrics.r2_score(true, guessed))
    assert scores["intervals"]["mae"][0] < scores["mae"] < scores["intervals"]["mae"][1]
    with pytest.raises(cd.DatasetError, match="has 0 predicted numbers"):
        scored(builder, guessed[:-1], "target")


@pytest.mark.parametrize("void", [None, "tree"])
def test_masks(tmp_path, void):
    root = painted.masks(tmp_path / "masks", [(40, 60), (70, 30)], used=(0, 1, 2))
    random, rows, true = np.random.default_rng(0), [], []
    for number in range(2):
        ids = np.array(Image.open(path := root / f"test/{number}_mask.png"))
        guess = np.where(random.random(ids.shape) < 0.2, random.integers(0, 4, ids.shape), ids)
        ids[:5] = 255
        Image.fromarray(ids).save(path)
        rows.append({"file": f"{number}.png", "mask": guess})
        true.append(ids.ravel())
    true, guessed = np.concatenate(true), np.concatenate([row["mask"].ravel() for row in rows])
    kept, classes = ~np.isin(true, [255, 2 if void else 255]), [0, 1, 3] if void else [0, 1, 2, 3]
    expected = metrics.jaccard_score(true[kept], guessed[kept], labels=classes, average=None)
    scores = cd.evaluate(root, rows, "test", void_classes=void, find_leaks=False)
    found = [one["iou"] for one in scores["per_class"].values() if one["iou"] is not None]
    assert found == pytest.approx(expected) and scores["mean_iou"] == pytest.approx(expected.mean())
    assert scores["accuracy"] == pytest.approx((true == guessed)[kept].mean())


def noisy_results(document, kind, seed=0):
    """Shifted, doubled, mislabelled and dropped objects, in whole pixels and with tied scores."""
    random, results = np.random.default_rng(seed), []
    sizes = {one["id"]: (one["height"], one["width"]) for one in document["images"]}
    classes = [one["category_id"] for one in document["annotations"]]
    for true in document["annotations"]:
        for _ in range(random.integers(0, 4)):
            x, y, width, height = true["bbox"]
            dx, dy = np.rint(random.normal(0, 0.08, 2) * [width, height]).tolist()
            label = true["category_id"] if random.random() < 0.85 else int(random.choice(classes))
            one = {"image_id": true["image_id"], "category_id": label}
            one["score"] = round(random.random(), 1)
            if kind == "bbox":
                one["bbox"] = [x + dx, y + dy, width, height]
            elif kind == "keypoints":
                points = np.reshape(true["keypoints"], (-1, 3)).astype(float)
                points[:, :2] += random.normal(0, 0.05 * width, (len(points), 2))
                one["keypoints"] = points.ravel().tolist()
            else:
                rings = [
                    (np.add(np.reshape(r, (-1, 2)), [dx, dy])).ravel().tolist()
                    for r in true["segmentation"]
                ]
                runs = coco_masks.merge(coco_masks.frPyObjects(rings, *sizes[true["image_id"]]))
                one["segmentation"] = {**runs, "counts": runs["counts"].decode()}
            results.append(one)
    return results


def assert_as_pycocotools(source, path, kind, tmp_path, tolerance=1e-9, **options):
    results = noisy_results(json.loads(path.read_text()), kind)
    (saved := tmp_path / "results.json").write_text(json.dumps(results))
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(path)
        truth.dataset.setdefault("info", {})
        reference = COCOeval(truth, truth.loadRes(results), kind)
        reference.evaluate(), reference.accumulate(), reference.summarize()
    scores = cd.evaluate(source, saved, annotations=path, find_leaks=False, **options)
    expected = reference.stats[[0, 1, 2, 5 if kind == "keypoints" else 8]].tolist()
    found = [scores[name] for name in ("map", "map50", "map75", "mar")]
    assert 0.05 < found[0] < 0.9 and found == pytest.approx(expected, abs=tolerance)
    for number, category in enumerate(reference.params.catIds):
        if (precision := reference.eval["precision"][:, :, number, 0, -1].mean()) >= 0:
            own = scores["per_class"][truth.cats[category]["name"]]["map"]
            assert own == pytest.approx(precision, abs=10 * tolerance)


def crowded_source(root, has_points):
    """With crowds, people without a visible point, and images without objects."""
    random, annotations = np.random.default_rng(1), []
    for number in range(120):
        box = [*random.integers(0, 60, 2).tolist(), *random.integers(8, 60, 2).tolist()]
        one = {"id": number + 1, "image_id": int(random.integers(20)), "bbox": box}
        one |= {"category_id": 1 + number % 3, "iscrowd": int(number % 11 == 0)}
        one["area"] = box[2] * box[3] * random.uniform(0.3, 0.9)
        if has_points:
            seen = (random.random((17, 1)) < 0.7) & (number % 7 > 0)
            points = np.c_[random.random((17, 2)) * box[2:] + box[:2], np.full(17, 2)] * seen
            one |= {"keypoints": points.round().ravel().tolist(), "num_keypoints": int(seen.sum())}
        annotations.append(one)
    points = {"keypoints": [f"p{n}" for n in range(17)]} if has_points else {}
    document = {
        "images": [
            {"id": n, "file_name": f"{n}.png", "height": 120, "width": 160} for n in range(22)
        ],
        "categories": [{"id": n, "name": name, **points} for n, name in enumerate("abc", 1)],
        "annotations": annotations,
    }
    files = {f"test/{n}.png": encoded(picture(n, (120, 160)), "PNG") for n in range(22)}
    return write(root, {**files, "test/_annotations.coco.json": json.dumps(document)})


@pytest.mark.parametrize("kind", ["bbox", "keypoints"])
@pytest.mark.parametrize("options", [{}, {"image_size": (32, 32)}], ids=["whole", "resized"])
def test_objects(tmp_path, kind, options):
    source = crowded_source(tmp_path / "source", kind == "keypoints")
    path = source / "test/_annotations.coco.json"
    assert_as_pycocotools(cd.prepare(source, **options), path, kind, tmp_path)


@needs_shared
@pytest.mark.parametrize(
    ("name", "kind"),
    [("coco-chess", "bbox"), ("coco-seg-objects", "bbox"), ("coco-seg-objects", "segm")],
)
@pytest.mark.parametrize("split", ["valid", "test"])
def test_real_exports(tmp_path, name, kind, split):
    source = SHARED / "roboflow" / name
    assert_as_pycocotools(source, source / split / "_annotations.coco.json", kind, tmp_path, 1e-3)


def test_oriented_boxes_are_compared_by_their_corners():
    square, diamond = [[2, 2], [18, 2], [18, 18], [2, 18]], [[10, 2], [18, 10], [10, 18], [2, 10]]
    truth = {"image": picture(0, (20, 20)), "objects": [{"label": "a", "corners": square}]}
    builder = cd.prepare([{**truth, "file": "0.png", "split": "test"}])
    scores = scored(builder, [[{"label": "a", "corners": diamond}]], "objects")
    assert (scores["scored"], scores["map50"], scores["map"]) == ("corners", 1, pytest.approx(0.1))


def test_the_confusion_of_objects():
    builder = cd.prepare(DUMMY / "roboflow/coco")
    both = [
        ("dog", (6, 8, 42, 48), 0.9),
        ("dog", (54, 24, 84, 56), 0.4),
        ("cat", (90, 0, 96, 6), 0.6),
    ]
    objects = [{"label": name, "xyxy": box, "score": score} for name, box, score in both]
    rows = [{"file": "both_jpg.rf.01.jpg", "objects": objects}]
    with pytest.warns(UserWarning, match="No prediction was given for 2 images"):
        scores = cd.evaluate(builder, rows, "train", find_leaks=False)
    assert scores["confusion_labels"] == ["cat", "dog", "(none)"]
    assert scores["confusion"] == [[0, 1, 1], [0, 0, 1], [1, 0, 0]]


def test_intervals_are_wilsons_for_single_images_and_wider_for_groups():
    true, guessed = ["a", "b"] * 50, ["b", "a"] * 10 + ["a", "b"] * 40
    alone = scored(builder := built(true, "label"), guessed, "label")
    assert alone["intervals"]["accuracy"] == pytest.approx([0.711, 0.867], abs=0.008)
    assert scored(builder, true, "label")["intervals"]["accuracy"] == pytest.approx(
        [0.963, 1], abs=1e-3
    )
    grouped = scored(built(true, "label", group=np.arange(100) // 10), guessed, "label")
    low, high = grouped["intervals"]["accuracy"]
    assert (grouped["accuracy"], grouped["groups"]) == (0.8, 10) and low < 0.5 and high > 0.92
