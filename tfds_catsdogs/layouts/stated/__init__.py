"""Rows that the user has stated: in Python, or in a table that `labels=` names."""
