"""How our functions and datasets are handed to tf.data."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Our graph code needs no AutoGraph, which is slow to start and warns about lambdas."""
    return tf.autograph.experimental.do_not_convert(function)


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Prefetches, without tf.data's tuner.

    The tuner sleeps for 10 ms, 20 ms, 40 ms and so on, and an epoch cannot end until it wakes,
    which can double a short one. One call for each core leaves it nothing to tune.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(2).with_options(options)
