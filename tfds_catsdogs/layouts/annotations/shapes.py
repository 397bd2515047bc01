import numpy as np

from tfds_catsdogs.model.samples import RunLengths


def run_lengths_of(mask: np.ndarray) -> RunLengths:
    """Of a mask of (height, width), in which every value but 0 is the object."""
    flat = (mask != 0).T.ravel()
    edges = np.flatnonzero(np.diff(flat, prepend=False))
    return RunLengths((mask.shape[0], mask.shape[1]), np.diff([0, *edges, flat.size]).tolist())
