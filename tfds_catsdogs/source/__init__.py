"""A source's files: listing, archives, text, documents and record framing."""
