"""Estimators that use the labels alone."""
