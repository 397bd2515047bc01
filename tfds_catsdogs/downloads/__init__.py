"""Reads catalogs on web servers and in object stores, and keeps what was downloaded."""
