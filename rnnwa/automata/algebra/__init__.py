"""Exact linear algebra on automata: equivalence, minimisation and normalisation."""
