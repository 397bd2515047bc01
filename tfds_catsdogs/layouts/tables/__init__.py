"""Tables and lists that name images: CSV, plain text, JSON and JSON lines."""
