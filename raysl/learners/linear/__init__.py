"""Linear and Gaussian models, and projections."""

from raysl import moved

__getattr__ = moved.find
