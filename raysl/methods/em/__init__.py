"""Expectation maximisation with a generative model of each class."""
