"""Whether a model's runs end under a decoder, with proof."""
