"""Catalog entries that stock TFDS opens, with their pages and checksums."""
