"""Pixels: decoding, repair, masks, similarity and quality."""
