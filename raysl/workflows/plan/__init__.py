"""``raysl plan``: what a job will cost, from its real code on a few rows."""
