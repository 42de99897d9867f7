"""Admissible heuristics for the search of an automaton."""
