"""What a model does under a decoder: whether its runs end, with proof."""
