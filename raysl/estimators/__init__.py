"""The scikit-learn classes and their registry."""
