"""Equivalence, minimisation, normalisation, extraction and distance."""
