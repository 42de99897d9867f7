"""Stated limits on input, set above real use. Past one, rnnwa refuses at once."""

FILE_BYTES = 2**31
"""The size of a file that is read whole, after any decompression. A corpus that is streamed has no limit."""

LINE_CHARACTERS = 2**27
"""The length of one line of a corpus or of another tool's text file."""

NUMBER_DIGITS = 100_000
"""Digits in the numerator or denominator of one number in a spec."""

EXPRESSION_DEPTH = 100
"""Nested brackets, signs and powers in one number."""

COST = 10**9
"""The size of a weight that is given as a logarithm."""

STATES = 50_000_000
"""States of an automaton."""

EPSILON_CYCLE_STATES = 500
"""States that epsilon arcs join into one cycle; their sum is a dense matrix."""

PRECISION_BITS = 2**18
"""The working precision of ball arithmetic."""

DIGITS = 10_000
"""Digits that `--digits` may ask for."""

CLOSED_FORM_TERMS = 200_000
"""Terms in a closed form."""
