"""The stages from samples to shards, and the base of every builder."""
