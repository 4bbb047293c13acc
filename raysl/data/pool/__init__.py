"""Unlabeled rows as shards that workers read for themselves."""
