"""The best strings of a model, with proof: one driver, and a bound for each kind of model."""
