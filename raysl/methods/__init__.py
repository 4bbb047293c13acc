"""One file an algorithm. Nothing here knows where the work runs."""
