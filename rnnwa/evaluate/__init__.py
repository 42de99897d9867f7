"""Weights of strings, next-symbol distributions, samples and perplexity."""
