"""Total mass: the finders that propose certificates for the checkers in `rnnwa.proofs`."""
