"""Weigh sentences by genlm-grammar, in its own environment: `python genlm_peer.py GRAMMAR SENTENCES`.

It prints the seconds that the sentences took, and then the log weight of each.
"""

import math
import sys
import time
from pathlib import Path

from genlm.grammar import CFG, Float
from genlm.grammar.parse.earley import Earley
from nltk import PCFG, Nonterminal

source = PCFG.fromstring(Path(sys.argv[1]).read_text())
rules = [(rule.prob(), rule.lhs(), *rule.rhs()) for rule in source.productions()]
grammar = CFG(
    Float, source.start(), {x for rule in rules for x in rule[2:] if not isinstance(x, Nonterminal)}
)
for rule in rules:
    grammar.add(*rule)
parser, start = Earley(grammar), time.perf_counter()
weights = []
for line in Path(sys.argv[2]).read_text().splitlines():
    weights.append(parser(tuple(line.split())))
    parser.clear_cache()
print(time.perf_counter() - start, *map(math.log, weights))
