"""``raysl fit``."""
