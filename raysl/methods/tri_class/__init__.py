"""Tri-class SVMs and their one-against-one co-training."""

from raysl import moved

__getattr__ = moved.find
