"""How long `evaluate` takes with its intervals, and how much memory masks need.

python benchmarks/scoring.py [--rounds 3]     (Linux)

The duplicate search is timed by near_duplicates.py. Here it has run before, and one scored image
in a hundred is a copy of a training image, so `without_leaks` is computed too.
"""

import argparse
import contextlib
import io
import logging
import os
import statistics
import tempfile
import time
import warnings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from costs import measured
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import tfds_catsdogs as cd
from tfds_catsdogs.scoring import evaluating

RANDOM = np.random.default_rng(0)


def built(key, targets, size, data_dir):
    rows = []
    for number, target in enumerate(targets):
        image = np.zeros((*size, 3), np.uint8)
        image[:4, :4] = RANDOM.integers(0, 256, (4, 4, 3))
        rows.append({"file": f"{number}.png", "image": image, key: target, "split": "test"})
    copies = [{**row, "file": f"t{row['file']}", "split": "train"} for row in rows[::100]]
    return cd.prepare(rows + copies, data_dir=data_dir)


def timed(title, builder, predictions, rounds):
    """Without the seconds that finding the related images takes."""
    search, spent, times = evaluating.relatives_of, [], []

    def watched(*arguments, **options):
        start, found = time.perf_counter(), search(*arguments, **options)
        spent.append(time.perf_counter() - start)
        return found

    evaluating.relatives_of = watched
    for _ in range(rounds):
        start, scores = time.perf_counter(), cd.evaluate(builder, predictions, "test")
        times.append(time.perf_counter() - start - spent[-1])
    evaluating.relatives_of = search
    print(
        f"{title}: {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f}); "
        f"the search, remembered, {spent[-1]:.1f} s",
        flush=True,
    )
    return scores


def classes(class_count, data_dir, rounds):
    true = RANDOM.integers(class_count, size=50_000)
    builder = built("label", [f"c{label}" for label in true], (4, 4), data_dir)
    wrong = RANDOM.integers(class_count, size=len(true))
    guessed = np.where(RANDOM.random(len(true)) < 0.8, true, wrong)
    rows = [{"file": f"{n}.png", "label": f"c{one}", "score": 0.9} for n, one in enumerate(guessed)]
    timed(f"50,000 images of {class_count} classes", builder, rows, rounds)


def boxes(data_dir, rounds):
    """As in COCO's validation set: 80 classes, 7 objects and 100 predictions for each image."""

    def objects(labels, corners, sides, scores):
        listed = zip(labels, np.hstack([corners, corners + sides]).tolist(), scores, strict=True)
        return [{"label": f"c{n}", "xyxy": box, "score": score} for n, box, score in listed]

    true, rows = [], []
    for number in range(5000):
        labels, corners = RANDOM.integers(80, size=100), RANDOM.uniform(0, 30, (100, 2))
        sides = RANDOM.uniform(8, 30, (100, 2))
        true.append(objects(labels[:7], corners[:7], sides[:7], [None] * 7))
        for values in (labels, corners, sides):  # Three predictions lie near each object.
            values[:21] = np.concatenate([values[:7]] * 3)
        scores = (RANDOM.random(100) * np.where(np.arange(100) < 21, 1, 0.4)).tolist()
        found = objects(labels, corners + RANDOM.normal(0, 1.5, (100, 2)), sides, scores)
        rows.append({"file": f"{number}.png", "objects": found})
    builder = built("objects", true, (64, 64), data_dir)
    scores = timed("5,000 images with 500,000 predicted boxes", builder, rows, rounds)
    seconds, reference = with_pycocotools(true, [row["objects"] for row in rows])
    print(
        f"  mAP {scores['map']:.5f}; pycocotools {reference:.5f} in {seconds:.0f} s, no intervals"
    )


def with_pycocotools(true, predicted):
    def entries(images):
        for number, objects in enumerate(images):
            for one in objects:
                left, top, right, bottom = one["xyxy"]
                box = {"bbox": [left, top, right - left, bottom - top], "area": 1, "iscrowd": 0}
                ids = {"image_id": number, "category_id": int(one["label"][1:])}
                yield {**box, **ids, "score": one["score"]}

    truth, results = COCO(), list(entries(predicted))
    truth.dataset = {
        "info": {},
        "images": [{"id": number} for number in range(len(true))],
        "categories": [{"id": number} for number in range(80)],
        "annotations": [{**one, "id": n} for n, one in enumerate(entries(true), 1)],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    return time.perf_counter() - start, evaluation.stats[0]


def masks(count, data_dir):
    drawn = (np.kron(RANDOM.integers(0, 5, (8, 8)), np.ones((128, 128))) for _ in range(count))
    builder = built("mask", (mask.astype(np.uint8) for mask in drawn), (1024, 1024), data_dir)
    test = cd.numpy_batches(builder, "test", patch_size=(512, 512), batch_size=4)

    def model(images):
        return RANDOM.random((len(images), 16, 16, 5), np.float32)

    seconds, memory = measured(lambda: cd.evaluate(test, model, find_leaks=False))
    print(
        f"{count} masks of a megapixel, from patches: {seconds:.1f} s, {memory:.0f} MB", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    logging.getLogger("tfds_catsdogs").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as data_dir:
        for count in (30, 300):
            masks(count, data_dir)
        for class_count in (10, 1000):
            classes(class_count, data_dir, rounds)
        boxes(data_dir, rounds)


if __name__ == "__main__":
    main()
