"""What a model adds to the report: embeddings, and the suggestions that follow from them."""
