"""The formats in which labelling tools write objects."""
