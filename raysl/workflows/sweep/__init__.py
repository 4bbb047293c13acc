"""Hyperparameter campaigns with Optuna."""
