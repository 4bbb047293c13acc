"""Tri-class SVMs and their one-against-one co-training."""
