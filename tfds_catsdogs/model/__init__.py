"""Samples, tasks, options and the manifest: types, and no I/O."""
