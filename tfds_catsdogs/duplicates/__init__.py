"""Which images are copies of each other or belong together, and which copy stays."""
