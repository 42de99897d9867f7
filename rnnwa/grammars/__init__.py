"""Weighted context-free grammars.

spec          the YAML of `kind: grammar`
model         the `LanguageModel`
normal_form   the grammar without empty rules, with its right sides in a trie
tables        the weights of that form in one arithmetic, with its unary and left-corner closures
earley        weights and prefix masses, in any arithmetic
chart         quick weights of whole strings in doubles
derivations   best derivations and their trees
totals        each nonterminal's total weight, and its weight for the empty string
closed_forms  the tables in SymPy
bounds        bounds for the search
fixed_points  the masses of the nonterminals, by Newton's method
mass          consistency, lengths and normalisation
sampling      strings drawn top down
"""
