"""From files to training data: labels, features and the sharded pool."""
