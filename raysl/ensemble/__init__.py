"""Confidence, quotas, combiners, diversity and pruning: plain functions of arrays."""
