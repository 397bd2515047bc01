"""Tables and lists that name pictures: CSV, plain text, JSON and JSON lines."""
