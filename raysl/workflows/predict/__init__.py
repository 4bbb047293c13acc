"""``raysl predict``."""
