"""RBF networks."""

from raysl import moved

__getattr__ = moved.find
