"""What the report finds among real photos, and what the search for copies costs.

python benchmarks/near_duplicates.py --source CLASS_FOLDERS [--pairs FOLDER] [--model dinov2-small]

The pairs folder has `same/` and `different/`, with files such as `00a.jpg` and `00b.jpg`.
"""

import argparse
import functools
import io
import pathlib
import random
import tempfile
import time

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from run import quiet

import tfds_catsdogs
from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.duplicates import close_look, fingerprints
from tfds_catsdogs.duplicates.disjoint_sets import joined_by
from tfds_catsdogs.duplicates.groups import Grouping
from tfds_catsdogs.duplicates.members import Member
from tfds_catsdogs.reporting.models import labels
from tfds_catsdogs.reporting.models.embedders import embedder_of
from tfds_catsdogs.reporting.models.vectors import embedded
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.memo import Memo

PARTS = ["pairs", "tilted", "labels", "growth"]


def reported(source, scratch, model=None):
    with quiet():
        builder = tfds_catsdogs.prepare(source, scratch, labels="folders")
        start = time.process_time()
        found = tfds_catsdogs.report(builder, model=model)
    each = (time.process_time() - start) / builder.info.splits.total_num_examples
    groups = found["duplicates"] + (found["likely_copies"] + found["related"]) * bool(model)
    rows = {name: row for row, name in enumerate({name for group in groups for name in group})}
    joined = joined_by(len(rows), ([rows[name] for name in group] for group in groups))
    return builder, {name: str(joined.root(row)) for name, row in rows.items()}, each


def vectors_of(builder, model, scratch):
    return embedded(StoredDataset(builder), embedder_of(model), Memo(str(scratch))).only(
        objects=False
    )


def by_orb(source, found):
    """A reference: a model's three nearest, with 60 ORB matches under one affine map."""

    @functools.cache
    def features(name, is_mirrored):
        image = Image.open(source / name).convert("L")
        image.thumbnail((400, 400))
        pixels = np.asarray(image)[:, :: -1 if is_mirrored else 1].copy()
        points, codes = cv2.ORB_create(700).detectAndCompute(pixels, None)
        return np.float32([point.pt for point in points]), codes

    def inliers(one, other):
        if one[1] is None or other[1] is None:
            return 0
        matches = [
            m
            for m in cv2.BFMatcher(cv2.NORM_HAMMING, True).match(one[1], other[1])
            if m.distance < 55
        ]
        places = one[0][[m.queryIdx for m in matches]], other[0][[m.trainIdx for m in matches]]
        return cv2.estimateAffine2D(*places, maxIters=300)[1].sum() if len(matches) >= 60 else 0

    names, (rows, cosines) = [subject.name for subject in found.subjects], found.nearest(3)
    near = {tuple(sorted((names[a], names[rows[a, n]]))) for a, n in np.argwhere(cosines > 0.7)}
    return sorted(
        p for p in near if any(inliers(features(p[0], 0), features(p[1], m)) >= 60 for m in (0, 1))
    )


def pairs(arguments, scratch):
    def share(group_of, listed):
        return (
            f"{sum(group_of.get(a, a) == group_of.get(b, b) for a, b in listed)} of {len(listed)}"
        )

    builder, plain, each = reported(arguments.source, scratch)
    print(f"The default report took {each * 1000:.1f} ms of CPU time an image.")
    if arguments.model:
        _, helped, each = reported(arguments.source, scratch, arguments.model)
        print(f"With the model it took {each * 1000:.0f} ms more.")
        reference = by_orb(arguments.source, vectors_of(builder, arguments.model, scratch))
        files = ([(arguments.source / name).read_bytes() for name in pair] for pair in reference)
        reference = [pair for pair, (a, b) in zip(reference, files, strict=True) if a != b]
        print(f"ORB's pairs of different files, as copies: {share(plain, reference)}")
        print(f"As related images or likely copies too: {share(helped, reference)}")
    for model in dict.fromkeys([None, arguments.model]) if arguments.pairs else ():
        group_of = reported(arguments.pairs, scratch, model)[1]
        for kind in ("same", "different"):
            firsts = [f"{kind}/{path.name}" for path in (arguments.pairs / kind).glob("*a.jpg")]
            print(
                f"{kind}, model={model}: {share(group_of, [(a, a[:-5] + 'b.jpg') for a in firsts])}"
            )


def tilted(arguments, scratch):
    """Each of 600 photos gets one copy, turned by 5 to 45 degrees, under a name that hides it."""
    kinds = {
        "turned": lambda image, angle: image.rotate(angle, Image.BILINEAR),
        "and mirrored": lambda image, angle: ImageOps.mirror(image).rotate(angle, Image.BILINEAR),
        "and brightened": lambda image, angle: ImageEnhance.Brightness(
            image.rotate(angle, Image.BILINEAR)
        ).enhance(1.2),
        "on a larger canvas": lambda image, angle: image.rotate(angle, Image.BILINEAR, expand=True),
    }
    chance, folder = random.Random(0), scratch / "tilted/all"
    folder.mkdir(parents=True)
    planted = {kind: [] for kind in kinds}
    for number, path in enumerate(chance.sample(sorted(arguments.source.glob("*/*")), 600)):
        image, kind = Image.open(path).convert("RGB"), list(kinds)[number % len(kinds)]
        angle = chance.uniform(5, 45) * chance.choice((-1, 1))
        names = [f"{chance.getrandbits(40)}.jpg" for _ in range(2)]
        image.save(folder / names[0], quality=90)
        kinds[kind](image, angle).save(folder / names[1], quality=85)
        planted[kind].append([f"all/{name}" for name in names])
    group_of = reported(folder.parent, scratch)[1]
    for kind, listed in planted.items():
        found = sum(group_of.get(a, a) == group_of.get(b, b) for a, b in listed)
        print(f"{kind}: {found} of {len(listed)}")


def flipped_labels(arguments, scratch):
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    builder, group_of, _ = reported(arguments.source, scratch)
    found, names = (
        vectors_of(builder, arguments.model, scratch),
        builder.info.features["label"].names,
    )
    truth = np.array([subject.label for subject in found.subjects])
    groups = [group_of.get(subject.name, subject.name) for subject in found.subjects]
    scores = {"ours": [], "cleanlab": []}
    for noise in map(np.random.default_rng, range(10)):
        is_flipped = noise.permutation(len(truth)) < 0.05 * len(truth)
        given = (truth + is_flipped * noise.integers(1, len(names), len(truth))) % len(names)
        rows = [row for row, *_ in labels.doubts(found.vectors, given, groups, names).found]
        shares = cross_val_predict(
            LogisticRegression(), found.vectors, given, method="predict_proba"
        )
        flagged = np.isin(range(len(truth)), rows), find_label_issues(given, shares, n_jobs=1)
        for runs, marks in zip(scores.values(), flagged, strict=True):
            runs.append((marks & is_flipped).sum() / np.array([is_flipped.sum(), marks.sum()]))
    for name, runs in scores.items():
        print("{}: recall {:.3f}, precision {:.3f}".format(name, *np.mean(runs, axis=0)))


def growth(arguments, scratch):
    """Mosaics of small cuts from the photos, which are all different; each hundredth is cropped."""
    photos = [
        Image.open(path).convert("RGB").resize((360, 240))
        for path in sorted(arguments.source.glob("*/*"))
    ]

    def look(number):
        chance, mosaic = random.Random(number - (number % 100 == 1)), Image.new("RGB", (240, 160))
        for place in range(4):
            x, y = chance.randrange(240), chance.randrange(160)
            mosaic.paste(
                chance.choice(photos).crop((x, y, x + 120, y + 80)),
                (place % 2 * 120, place // 2 * 80),
            )
        mosaic.crop((25, 10, 225, 145) if number % 100 == 1 else None).save(
            file := io.BytesIO(), "JPEG"
        )
        return file.getvalue()

    def member(number):
        return Member(
            f"{number:07}", str(number), fingerprints.fingerprint_of(look(number), TRUSTED)
        )

    def viewer(digests):
        return ((digest, close_look.view_of(look(int(digest)))) for digest in digests)

    seen = list(thread_map(member, range(arguments.most), lambda number: 0))
    for count in (arguments.most // 10, arguments.most):
        members, start = seen[:count], time.process_time()
        grouping = Grouping(dict.fromkeys(members, ()), Memo(str(scratch), recalls=False), viewer)
        groups = grouping.copies(members)
        assert grouping.suggested_pattern is None
        each = (time.process_time() - start) / count
        found = sum(n % 100 == 0 and n + 1 in group for group in groups for n in group)
        print(
            f"{count:,} images: the search took {each * 1000:.1f} "
            f"ms of CPU time each, and found {found} of {count // 100} crops; it joined "
            f"{sum(len(group) - 1 for group in groups) - found} others.",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=pathlib.Path, required=True)
    parser.add_argument("--pairs", type=pathlib.Path)
    parser.add_argument("--model")
    parser.add_argument("--most", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name, part in zip(PARTS, [pairs, tilted, flipped_labels, growth], strict=True):
            if name in arguments.only and (arguments.model or name != "labels"):
                part(arguments, pathlib.Path(scratch))


if __name__ == "__main__":
    main()
