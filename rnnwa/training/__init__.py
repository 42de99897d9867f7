"""Fitting networks to text and to tables."""
