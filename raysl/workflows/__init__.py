"""A folder a command: from a job to its results."""
