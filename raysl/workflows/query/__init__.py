"""``raysl query``."""
