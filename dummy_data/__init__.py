"""Drawn fixtures, and the seeded generator that makes them: `python -m dummy_data.generate`."""
