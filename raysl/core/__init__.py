"""Protocols, seeds and errors that every layer shares."""
