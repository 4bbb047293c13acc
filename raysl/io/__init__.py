"""Locations, listings, and the readers and writers of files."""
