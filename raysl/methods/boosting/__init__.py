"""Semi-supervised boosting: ASSEMBLE and SemiBoost."""

from raysl import moved

__getattr__ = moved.find
