"""The total mass of an automaton: finders of certificates for `rnnwa.check`."""
