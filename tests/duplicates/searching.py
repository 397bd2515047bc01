"""Draws scenes, and runs the search on images in memory."""

import functools
import hashlib

import numpy as np
from PIL import Image

from tests.helpers import encoded
from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.duplicates import close_look, fingerprints
from tfds_catsdogs.duplicates.groups import Grouping
from tfds_catsdogs.duplicates.members import Member
from tfds_catsdogs.store.memo import Memo


@functools.cache
def scene(seed, size=(320, 240)):
    """Detail at every scale, like a photo."""
    noise, total = np.random.default_rng(seed), 0
    for step in (6, 12, 24, 48):
        shape = (size[1] // step, size[0] // step)
        layer = noise.normal(128, 40, (*shape, 1)) + noise.normal(0, 12, (*shape, 3))
        image = Image.fromarray(layer.clip(0, 255).astype(np.uint8))
        total += np.asarray(image.resize(size, Image.Resampling.BICUBIC), float) - 128
    return Image.fromarray((total / 2 + 128).clip(0, 255).astype(np.uint8))


def grouped(images, relation="copies", annotations=None):
    files = [image if isinstance(image, bytes) else encoded(image, quality=85) for image in images]
    digests = [hashlib.sha256(file).hexdigest() for file in files]
    members = [
        Member(f"{n:04}", digests[n], fingerprints.fingerprint_of(file, TRUSTED))
        for n, file in enumerate(files)
    ]
    grouping = Grouping(
        dict(zip(members, annotations or [()] * len(files), strict=True)),
        Memo(None),
        lambda wanted: ((one, close_look.view_of(files[digests.index(one)])) for one in wanted),
    )
    return grouping.copies(members) if relation == "copies" else grouping.groups(relation, members)
