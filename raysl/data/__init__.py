"""File readers, labels, preprocessing and the sharded pool."""
