"""The finders for automata: they solve the equations of `rnnwa.proofs.automata.paths`."""
