"""How a model's mass is spread over the lengths of its strings."""
