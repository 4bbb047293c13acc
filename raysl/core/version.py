"""The version, kept in code because a package shipped to a cluster has no metadata."""

__version__ = "0.2.0"
