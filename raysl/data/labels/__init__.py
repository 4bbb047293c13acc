"""Which rows are labeled, and with what."""

from raysl import moved

__getattr__ = moved.find
