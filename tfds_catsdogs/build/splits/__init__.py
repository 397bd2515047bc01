"""Which split and fold each image gets, and what is done about copies across splits."""
