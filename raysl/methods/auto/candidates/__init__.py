"""The models that `auto` cross-validates and blends."""
