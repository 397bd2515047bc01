"""What is wrong in a dataset: data first, then text and a page rendered from it."""
