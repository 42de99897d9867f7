"""Finders of certificates about the mass of a network. They may guess, as a checker has the last word."""
