"""The one loop that drives every method."""
