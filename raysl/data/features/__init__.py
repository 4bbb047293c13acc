"""Preprocessing, which is saved with the model."""
