"""Job files, run folders and their locks."""
