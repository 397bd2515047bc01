"""The builder `tfrecord_local`. TFDS wants a folder for each builder's description and tags."""
