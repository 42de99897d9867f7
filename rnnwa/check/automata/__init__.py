"""The checkers for automata. docs/consistency.md proves each condition."""
