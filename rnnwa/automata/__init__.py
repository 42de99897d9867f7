"""Weighted automata. Start reading at `table`, which holds one, and `model`, which says what it can do."""
