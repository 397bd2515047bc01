"""The data directory, and the prepared datasets in it."""
