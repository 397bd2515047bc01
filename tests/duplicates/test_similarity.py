"""Frames from a fixed camera all resemble each other, which must cost neither time nor truth."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from tests.helpers import textured
from tfds_catsdogs.duplicates import neighbours, similarity
from tfds_catsdogs.duplicates.disjoint_sets import joined_by


def frame(scene, noise):
    """One background, with a dark disc at the scene's own place."""
    image = textured(1).resize((256, 192))
    ImageDraw.Draw(image).circle((14 + scene % 10 * 25, 14 + scene // 10 * 23), 11, "black")
    grain = np.random.default_rng(noise).normal(0, 3, (192, 256, 1))
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


def grouped(images):
    names = list(map(str, range(len(images))))
    pairs = similarity.alike_pairs(
        names, list(map(similarity.signature, images)), [None] * len(names)
    )
    return joined_by(len(images), [pair[:2] for pair in pairs]).members()


@pytest.fixture(params=[1024, 32], ids=["one leaf", "trees"])
def leaf(request, monkeypatch):
    monkeypatch.setattr(neighbours, "_LEAF", request.param)


def test_copies_among_frames_are_found_and_frames_stay_apart(leaf):
    frames = [frame(scene, scene) for scene in range(80)]
    copies = [frames[0].resize((100, 80)), ImageOps.mirror(frames[1]), frame(2, 99)]
    assert [g for g in grouped(frames + copies) if len(g) > 1] == [[0, 80], [1, 81], [2, 82]]


def test_a_still_scene_is_one_group_however_its_copies_cluster(leaf):
    stills = [frame(scene, noise) for scene in (0, 45) for noise in range(8)]
    images = [still.resize((256 - n, 192)) for still in stills for n in range(7)]
    assert grouped(images) == [list(range(56)), list(range(56, 112))]


def test_the_pairs_to_verify_grow_with_the_frames_not_their_square(monkeypatch):
    verified, match = [], similarity._detail_match
    monkeypatch.setattr(
        similarity, "_detail_match", lambda a, b: (verified.extend(a), match(a, b))[1]
    )
    grouped([frame(scene, scene) for scene in range(80)])
    assert 80 <= len(verified) <= 5 * 80
