"""A run resumes exactly, and ends cleanly."""

import itertools
import json
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tfds_catsdogs import DatasetError, keras_dataset, numpy_batches, prepare, to_numpy

pytestmark = pytest.mark.slow


def steps():
    """One that is fused, and one that Keras runs."""
    return [keras.layers.RandomRotation(0.2), keras.layers.GaussianNoise(0.05)]


def pixels(batches):
    return [bytes(np.asarray(images)) for images, _ in batches]


@pytest.mark.parametrize("taken", [0, 1, 3, 4, 6])
def test_a_checkpoint_resumes_through_later_epochs(pets, tmp_path, taken):
    def iterator():
        return iter(keras_dataset(pets, batch_size=5, augment=steps(), seed=3).repeat())

    first, second = iterator(), iterator()
    pixels(itertools.islice(first, taken))
    saved = tf.train.Checkpoint(batches=first).save(tmp_path / "checkpoint")
    tf.train.Checkpoint(batches=second).restore(saved)
    expected = pixels(itertools.islice(first, 9))
    assert pixels(itertools.islice(second, 9)) == expected and len(set(expected)) == 9


def test_without_a_seed_the_epoch_under_way_resumes(pets, tmp_path):
    def with_tf_random(images):
        return images + 0 * tf.random.uniform(())

    first, second = (
        iter(keras_dataset(pets, batch_size=3, augment=[*steps(), with_tf_random])) for _ in "12"
    )
    next(first)
    saved = tf.train.Checkpoint(batches=first).save(tmp_path / "checkpoint")
    tf.train.Checkpoint(batches=second).restore(saved)
    assert pixels(second) == pixels(first)


@pytest.mark.parametrize("options", [{}, {"balance": True}, {"file_format": "parquet"}], ids=str)
def test_numpy_state_resumes_anywhere(pets, options):
    def batches():
        return numpy_batches(pets, batch_size=5, shuffle=True, augment=steps()[0], **options)

    first, states, expected = batches(), [], []
    for _ in range(3):
        states.append((len(expected), first.get_state()))
        for batch in first:
            expected += pixels([batch])
            states.append((len(expected), first.get_state()))
    assert len(set(expected)) == 12
    second = batches()
    for done, state in states:
        second.set_state(json.loads(json.dumps(state)))
        for resumed in (pickle.loads(pickle.dumps(second)), second):
            later = itertools.chain.from_iterable(itertools.repeat(resumed))
            assert pixels(itertools.islice(later, 12 - done)) == expected[done:]


def test_a_state_of_other_batches_is_refused(pets):
    state = numpy_batches(pets, batch_size=5).get_state()
    with pytest.raises(DatasetError, match="16 examples in batches of 5"):
        numpy_batches(pets, batch_size=4).set_state(state)
    with pytest.raises(DatasetError, match="what get_state"):
        numpy_batches(pets).set_state({"epoch": 1})


def test_tfds_as_numpy_takes_it(pets):
    ((images, labels),) = tfds.as_numpy(keras_dataset(pets, "test", normalize=None))
    np.testing.assert_array_equal(images, to_numpy(pets, "test")[0])
    assert labels.dtype == np.int32


def test_a_process_ends_cleanly_whatever_iterators_are_alive(python, pets):
    """The sleep keeps tf.data's threads at work as Python shuts down."""
    code = """if True:
        import sys, time, tensorflow as tf, tfds_catsdogs as cd
        def slow(example, rng):
            time.sleep(0.01)
            return example
        options = {"batch_size": 1, "augment": cd.per_example(slow)}
        endless = cd.keras_dataset(sys.argv[1], **options).repeat().prefetch(10_000)
        alive = [
            iter(cd.numpy_batches(sys.argv[1], **options)),
            iter(endless),
            endless.as_numpy_iterator(),
            iter(tf.distribute.MirroredStrategy().experimental_distribute_dataset(endless)),
        ]
        print(len(list(map(next, alive))))
    """
    done = python(code, prepare(pets).data_dir, timeout=200)
    assert done.stdout.split()[-1] == "4" and "Traceback" not in done.stderr
