"""Linear members that are trained to disagree on the pool."""
