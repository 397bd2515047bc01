"""From stored rows to batches of arrays, in NumPy alone."""
