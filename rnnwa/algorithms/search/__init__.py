"""The best strings of a model, by branch and bound."""
