"""Reads our own exports, whose card says what other sources leave to be guessed."""
