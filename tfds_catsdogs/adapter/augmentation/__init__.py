"""Augmentation: Keras's stock layers fused on uint8 pixels, and all others as Keras runs them."""
