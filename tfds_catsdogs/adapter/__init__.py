"""The fronts for Keras, NumPy and random access. Only the first imports TensorFlow."""
