"""How `auto` learns from labels that may be wrong."""
