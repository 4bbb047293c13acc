"""Compiled kernels: their decorator, and vector instructions."""
