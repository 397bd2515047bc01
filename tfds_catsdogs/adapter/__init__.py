"""Keras pipelines and NumPy arrays. TensorFlow is imported on first use."""
