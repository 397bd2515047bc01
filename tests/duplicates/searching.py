"""Runs the search on images in memory."""

from tests.helpers import encoded
from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.duplicates import close_look, fingerprints
from tfds_catsdogs.duplicates.groups import Grouping
from tfds_catsdogs.duplicates.members import Member
from tfds_catsdogs.store.memo import Memo


def grouped(images, relation="copies", annotations=None):
    files = [image if isinstance(image, bytes) else encoded(image, quality=85) for image in images]
    members = [
        Member(f"{n:04}", str(n), fingerprints.fingerprint_of(file, TRUSTED))
        for n, file in enumerate(files)
    ]
    grouping = Grouping(
        dict(zip(members, annotations or [()] * len(files), strict=True)),
        Memo(None),
        lambda digests: ((digest, close_look.view_of(files[int(digest)])) for digest in digests),
    )
    return grouping.copies(members) if relation == "copies" else grouping.groups(relation, members)
