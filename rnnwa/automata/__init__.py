"""Weighted automata."""
