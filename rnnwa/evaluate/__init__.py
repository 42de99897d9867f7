"""Weights of strings in floating point, with bounds or exactly, and the perplexity of a corpus."""
