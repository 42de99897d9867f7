"""Bounds for the search of a network."""
