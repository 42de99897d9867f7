"""Stated limits on input, set above real use. Past one, rnnwa refuses at once."""

FILE_BYTES = 2**31
"""The size, after any decompression, of a file that is held in memory. A streamed corpus has no limit."""

TEXT_BYTES = 2**28
"""The same for a spec, a vocabulary or any other text that is parsed in one piece."""

GZIP_RATIO = 200
"""How many times its size a gzipped file may unpack to. Real models and corpora stay below 20."""

GZIP_FREE_BYTES = 2**23
"""What any gzipped file may unpack to, whatever the ratio."""

LINE_CHARACTERS = 2**26
"""The length of one line of a corpus or of another tool's text file."""

YAML_DEPTH = 50
"""Lists and mappings inside each other."""

ALIASED_CHARACTERS = 5_000_000
"""The text that all the aliases of a YAML file repeat."""

NUMBER_DIGITS = 100_000
"""Digits in the numerator or denominator of one number in a spec."""

HUGE_OPERATIONS = 25
"""Operations on numbers of `NUMBER_DIGITS` in one file. One on a tenth of the digits counts a hundredth."""

EXPRESSION_TOKENS = 10_000
"""Numbers, names and signs in one expression."""

EXPRESSION_DEPTH = 100
"""Nested brackets, signs and powers in one number."""

COST = 10**9
"""The size of a weight that is given as a logarithm."""

STATES = 50_000_000
"""States of an automaton."""

NGRAM_ORDER = 32
"""Words in one n-gram of an ARPA file."""

NUMBERED_SYMBOLS = 1_000_000
"""Symbols of a format that gives them by number, so that one large number means a large alphabet."""

DENSE_ENTRIES = 2**24
"""Symbols times states squared, where epsilon or failure arcs must be removed for another tool."""

EPSILON_CYCLE_STATES = 500
"""States that epsilon arcs join into one cycle; their sum is a dense matrix."""

PRECISION_BITS = 2**18
"""The working precision of ball arithmetic."""

DIGITS = 10_000
"""Digits that `--digits` may ask for."""

CLOSED_FORM_TERMS = 200_000
"""Terms in a closed form."""
