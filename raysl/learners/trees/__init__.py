"""Decision trees and forests."""

from raysl import moved

__getattr__ = moved.find
