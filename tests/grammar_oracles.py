"""Random grammars, and their weights by methods that share nothing with the product.

A grammar is a list of rules (left, right, weight). Capital letters are nonterminals, and S is the start.
"""

import json
from fractions import Fraction
from functools import reduce

import mpmath
import numpy as np

import rnnwa


def model_of(rules):
    listed = [[left, list(right), str(weight)] for left, right, weight in rules]
    return rnnwa.loads(json.dumps({"kind": "grammar", "start": "S", "alphabet": ["a", "b"], "rules": listed}))


def random_grammar(rng, lengths=(0, 1, 1, 1, 2, 2, 3, 5), total=Fraction(4, 5)):
    """The weights of each nonterminal sum to `total`."""
    names, rules = "SABC"[: rng.randint(1, 4)], []
    for left in names:
        odds = [rng.randint(1, 9) for _ in range(rng.randint(1, 5))]
        for odd in odds:
            right = "".join(rng.choices(names + "ab", k=rng.choice(lengths)))
            rules.append((left, right, total * Fraction(odd, sum(odds))))
    return rules


def by_iteration(rules, string, prefix=False, best=False):
    """The limit over ever higher trees, with a matrix over the string's positions for each nonterminal."""
    size = len(string) + 1
    tables = {symbol: np.diag([float(symbol == own) for own in string], 1) for symbol in "ab"}
    for symbol in "ab":
        tables[symbol][-1, -1] = prefix
    tables |= {left: np.zeros((size, size)) for left, _, _ in rules}
    plus = np.maximum if best else np.add
    for _ in range(5000):
        new = {left: np.zeros((size, size)) for left, _, _ in rules}
        for left, right, weight in rules:
            product = reduce(
                lambda x, y: plus.reduce(x[:, :, None] * y, axis=1), map(tables.get, right), np.identity(size)
            )
            new[left] = plus(new[left], float(weight) * product)
        if all((new[left] == tables[left]).all() for left in new):
            return tables["S"][0, -1]
        tables |= new
    raise AssertionError("the iteration has not settled")


def derivations(rules, form, string):
    """The weight of every leftmost derivation. No rule may be empty, nor one nonterminal."""
    if not form or len(form) > len(string):
        yield from [Fraction(1)] if form == string else []
    elif form[0].islower():
        yield from derivations(rules, form[1:], string[1:]) if form[0] == string[0] else []
    else:
        for left, right, weight in rules:
            if left == form[0]:
                yield from (weight * rest for rest in derivations(rules, right + form[1:], string))


def mass(rules):
    """mpmath's root near the limit of iteration from 0, or infinity if that passes all bounds."""
    names = sorted({left for left, _, _ in rules}, key="SABC".index)

    def image(point, number):
        values = dict(zip(names, point, strict=True)) | {"a": 1, "b": 1}
        return [
            sum(
                reduce(lambda x, y: x * values[y], right, number(w))
                for left, right, w in rules
                if left == name
            )
            for name in names
        ]

    point = [0.0] * len(names)
    for _ in range(600):
        point = [min(value, 1e30) for value in image(point, float)]
    if point[0] > 1e9:
        return mpmath.inf
    if max(point) > 1e3 or not np.allclose(point, image(point, float), rtol=1e-12, atol=0):
        return None
    with mpmath.workdps(50):

        def gaps(*x):
            return [
                (y if y0 else 0) - z for y, z, y0 in zip(image(x, mpmath.mpmathify), x, point, strict=True)
            ]

        return mpmath.findroot(gaps, point)[0]


def tree_weight(rules, tree):
    """The weight of a tree by its heaviest rules, and its string."""
    if isinstance(tree, str):
        return 1, tree
    right = "".join(child if isinstance(child, str) else child.label for child in tree.children)
    weight, string = max(w for left, own, w in rules if (left, own) == (tree.label, right)), ""
    for factor, piece in (tree_weight(rules, child) for child in tree.children):
        weight, string = weight * factor, string + piece
    return weight, string
