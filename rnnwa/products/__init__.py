"""The product of a model and a factor: a pattern, a list of choices, or a power of another model."""
