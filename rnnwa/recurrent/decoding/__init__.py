"""Graphs that hold every run of a network under a decoder."""
