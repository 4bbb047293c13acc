"""Which rows are labeled, and with what."""
