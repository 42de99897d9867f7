"""The kinds of number that a model can be run in: doubles, rationals, balls and closed forms."""
