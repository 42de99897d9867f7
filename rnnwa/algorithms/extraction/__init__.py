"""Spectral learning of an automaton from a model or a corpus."""
