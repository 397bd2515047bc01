"""Ends many processes while their iterators are at work, and counts those that end cleanly.

python benchmarks/exits.py [--runs 50]
"""

import argparse
import collections
import os
import pathlib
import subprocess
import sys
import tempfile

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import pictures

import tfds_catsdogs

START = """
import sys, keras, tensorflow as tf, tfds_catsdogs as cd
options = {"image_size": (224, 224), "augment": [keras.layers.RandomRotation(0.1)]}
def dataset(**more):
    return cd.keras_dataset(sys.argv[1], **{**options, **more})
"""
ENDINGS = {
    "numpy_batches": "batches = cd.numpy_batches(sys.argv[1], **options); next(batches)",
    "keras_dataset": "batches = iter(dataset()); next(batches)",
    "prefetching": "batches = dataset().repeat().prefetch(50).as_numpy_iterator(); next(batches)",
    "run by Keras": "batches = iter(dataset(fuse=False).repeat()); next(batches)",
    "distributed": (
        "strategy = tf.distribute.MirroredStrategy()\n"
        "batches = iter(strategy.experimental_distribute_dataset(dataset())); next(batches)"
    ),
}


def outcome(code, dataset):
    try:
        done = subprocess.run(
            [sys.executable, "-c", code, dataset], capture_output=True, timeout=90
        )
    except subprocess.TimeoutExpired:
        return "hung"
    if done.returncode:
        return f"status {done.returncode}"
    return "printed a traceback" if b"Traceback" in done.stderr else "clean"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as temporary:
        scratch = pathlib.Path(temporary)
        pictures.write(scratch / "images", 400, (480, 320), [])
        dataset = tfds_catsdogs.prepare(scratch / "images", scratch / "data").data_dir
        for name, ending in ENDINGS.items():
            found = (outcome(START + ending, dataset) for _ in range(runs // len(ENDINGS)))
            print(f"{name}: {dict(collections.Counter(found))}", flush=True)


if __name__ == "__main__":
    main()
