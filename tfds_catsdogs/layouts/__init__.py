"""Readers, which turn a source's files into samples."""
