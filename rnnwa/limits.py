"""The stated limits on input, which are set above what real inputs need. Past one, rnnwa refuses at once.

The table in docs/formats.md lists them all. How far a search for a proof goes is no such limit: it is set
beside that search, and past it the answer is "unknown".
"""

FILE_BYTES = 2**31
"""The size, after any decompression, of a file that is held in memory. A streamed corpus has no limit."""

TEXT_BYTES = 2**28
"""The same for a spec, a vocabulary or any other text that is parsed in one piece."""

GZIP_RATIO = 200
"""How many times its size a compressed file may unpack to. Real models and corpora stay below 20."""

GZIP_FREE_BYTES = 2**23
"""What any compressed file may unpack to, whatever the ratio."""

LINE_CHARACTERS = 2**26
"""The length of one line of a corpus or of another tool's text file."""

YAML_DEPTH = 50
"""Lists and mappings inside each other."""

ALIASED_CHARACTERS = 5_000_000
"""The text that all the aliases of a YAML file repeat."""

NUMBER_DIGITS = 100_000
"""Digits in the numerator or denominator of one number in a spec."""

HUGE_OPERATIONS = 25
"""Operations on numbers of `NUMBER_DIGITS` in one file. The cost is quadratic in the digits."""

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

FLAG_ARCS = 1_000_000
"""Arcs that obeying flag diacritics adds to an automaton."""

NUMBERED_SYMBOLS = 1_000_000
"""Symbols of a format that gives them by number, so that one large number means a large alphabet."""

EPSILON_CYCLE_STATES = 500
"""States that epsilon arcs join into one cycle; their sum is a dense matrix."""

RULE_CYCLE_NONTERMINALS = 2_000
"""Nonterminals that unary rules, or the first items of rules, join into one cycle."""

CLOSURE_PAIRS = 20_000_000
"""Pairs of nonterminals that a chain of such rules joins."""

TREE_NODES = 5_000_000
"""Nodes in the tree of a derivation."""

CHART_CELLS = 2**28
"""Numbers in the chart of one string: its length squared, times the nonterminals and beginnings of rules."""

PRECISION_BITS = 2**18
"""The working precision of ball arithmetic."""

WEIGHT_SECONDS = 60
"""Processor time in higher precision for one string that fails the rounding check."""

DIGITS = 10_000
"""Digits that `--digits` may ask for."""

TRACE_NUMBERS = 5_000_000
"""Numbers in the trace of one string."""

CLOSED_FORM_TERMS = 200_000
"""Terms in a closed form."""


CLOSED_FORM_SECONDS = 30
"""The time for a closed form, which SymPy's work makes hard to foresee. Each string adds a second."""

JOBS = 256
"""Workers that `--jobs` may ask for."""

RESULTS = 1_000_000
"""Strings that `--top` may ask for."""

RESULT_SYMBOLS = 15_000_000
"""The symbols of all the best strings that a search holds."""

SEARCHED_LENGTH = 1_000_000
"""The length that `--min-len` may ask for."""

PATTERN_STATES = 5_000
"""States of the automaton of a regular expression, or of any part of one."""

PATTERN_SECONDS = 3
"""Processor time to compile a regular expression."""

PATTERN_ARCS = 20_000_000
"""The states of that automaton, times the symbols that it tells apart."""

CHOICE_SYMBOLS = 20_000_000
"""The symbols of all the strings of `--among`."""

PRODUCT_ARCS = 10_000_000
"""Arcs of a product of automata that is written out."""

FACTOR = 1_000_000
"""The size of `--scale` and of `--bonus`."""

FAILURE_PAIRS = 20_000_000
"""Pairs of a state and a symbol that failure arcs pass on."""

HELD_BITS = 2**32
"""The precision of an automaton's mass, times its arcs."""

CHECKED_BITS = 2**33
"""The numbers that a network's certificate may make its checker hold at once."""

TOLERANCE_PLACES = 1_000
"""How many places after the point `--tolerance` may begin."""

PLAIN_ARCS = 10_000_000
"""Arcs, once epsilon and failure arcs are replaced for exact algebra."""

NORMALIZED_BITS = 200_000_000
"""The size of all the exact weights of a normalised automaton."""

EXTRACTED_STATES = 1_000
"""States of an extracted automaton."""

EXTRACTED_ARCS = 20_000_000
"""An extracted automaton's symbols times its states squared, since its matrices are dense."""

QUERIES = 10_000_000
"""Strings that extraction weighs for one block."""

MACHINE_SIZE = 250_000
"""A Turing machine's states times the square of its symbols, to which its weights are proportional."""

COMPILED_NEURONS = 4_000
"""Neurons of a compiled network that is written as a spec, where its weights are a dense matrix."""

TRAINED_WEIGHTS = 200_000_000
"""Weights of a model that is trained from scratch."""

TRAINED_LAYERS = 1_000
"""Layers of a model that is trained from scratch."""

COLUMN_WORDS = 2_000
"""Classes or categories in one column of a table."""

FRAME_BEAM = 2**25
"""The width of a beam over CTC frames times the tokens, as a frame's candidates are held at once."""
