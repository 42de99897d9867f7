"""`kind: grammar` specs. The rules are a list, or arrays if there are many."""

from itertools import chain, pairwise
from typing import Any

import numpy as np

from rnnwa.errors import InputError, quoted, suggestion
from rnnwa.indices import offsets_of
from rnnwa.numeric.numbers import Exact, Numbers, exact_text, object_array
from rnnwa.spec.arrays import ArrayWriter
from rnnwa.spec.nodes import HEADER_KEYS, Node, make_alphabet, read_symbols, write_alphabet
from rnnwa.spec.records import GrammarSpec, Rule

NamedRule = tuple[str, list[str], Exact]


def read(root: Node) -> GrammarSpec:
    fields = root.fields(["rules"], [*HEADER_KEYS, "start", "alphabet", "separator", "nonterminals"])
    node = fields["rules"]
    symbols = read_symbols(fields["alphabet"]) if "alphabet" in fields else []
    if node.is_array_name:
        names, rules, weights = _stored_rules(fields, symbols)
    elif "nonterminals" in fields:
        raise fields["nonterminals"].error(
            "the nonterminals are the left sides of the rules; remove this key"
        )
    else:
        names, rules, weights = _listed_rules(node, symbols, "alphabet" in fields)
    if not rules:
        raise node.error("a grammar needs at least one rule, such as [S, [a], 1]")
    if both := set(names).intersection(symbols):
        raise fields["alphabet"].error(f"{quoted(min(both))} has rules, so it cannot be in `alphabet` too")
    start = fields["start"].text() if "start" in fields else names[rules[0][0]]
    if start not in names:
        raise fields["start"].error(f"the start {quoted(start)} has no rules; {suggestion(start, names)}")
    alphabet = make_alphabet(symbols, fields, fields.get("alphabet", node))
    return GrammarSpec(alphabet, tuple(names), names.index(start), tuple(rules), weights)


def _listed_rules(node: Node, symbols: list[str], closed: bool) -> tuple[list[str], list[Rule], Numbers]:
    """New symbols are added to `symbols`, unless the spec has `closed` that list."""
    items = [] if node.is_empty else node.items()
    named = list(map(_named_rule, items))
    names = list(dict.fromkeys(left for left, _, _ in named))
    numbers = {symbol: ~place for place, symbol in enumerate(symbols)}
    numbers |= {name: place for place, name in enumerate(names)}
    rules = []
    for item, (left, right, _) in zip(items, named, strict=True):
        for name in right:
            if name not in numbers:
                if closed:
                    advice = suggestion(name, numbers)
                    raise item.error(f"{quoted(name)} has no rules and is not in `alphabet`; {advice}")
                numbers[name] = ~len(symbols)
                symbols.append(name)
        rules.append((numbers[left], tuple(map(numbers.__getitem__, right))))
    return names, rules, Numbers(object_array([weight for _, _, weight in named]))


def _named_rule(item: Node) -> NamedRule:
    parts = item.items() if item.is_list else []
    if len(parts) != 3 or not parts[0].is_text or not parts[1].is_list:
        raise item.error("a rule must be [left side, [right side], weight], as in [S, [NP, VP], 0.5]")
    left, right, weight = parts[0].text(), parts[1].texts(), parts[2].number()
    if not left or "" in right:
        raise item.error("this rule has an empty name; an empty right side is written []")
    with parts[2].locating():
        check_weight(weight)
    return left, right, weight


def check_weight(weight: Exact) -> None:
    if weight < 0:
        raise InputError(f"a rule's weight cannot be negative, but this is {exact_text(weight):.40}")


def _stored_rules(fields: dict[str, Node], symbols: list[str]) -> tuple[list[str], list[Rule], Numbers]:
    """The array NAME of weights, NAME.index with each left side and length, and NAME.items."""
    node = fields["rules"]
    if "nonterminals" not in fields or node.document.arrays is None:
        raise node.error("`rules` names an array, so the spec needs `nonterminals` and `alphabet`")
    names, weights = read_symbols(fields["nonterminals"]), node.numbers(None)
    with node.locating():
        lefts, lengths = node.document.arrays.indices(f"{node.text()}.index", [len(weights), 2]).T
        items = node.document.arrays.indices(f"{node.text()}.items", [sum(lengths.tolist())])
    unknown = (items < -len(symbols)) | (items >= len(names))
    if unknown.any() or (lengths < 0).any() or set(lefts.tolist()) != set(range(len(names))):
        raise node.error("the arrays of `rules` do not fit the spec's `nonterminals` and `alphabet`")
    if (weights.signs < 0).any():
        raise node.error("a rule's weight cannot be negative, but the array of `rules` holds one")
    flat, ranges = tuple(items.tolist()), pairwise(offsets_of(lengths).tolist())
    return names, list(zip(lefts.tolist(), (flat[first:end] for first, end in ranges), strict=True)), weights


def size(spec: GrammarSpec) -> int:
    """About how many scalars the spec has when it is written inline."""
    return sum(2 + len(right) for _, right in spec.rules)


def write(spec: GrammarSpec, arrays: ArrayWriter) -> dict[str, Any]:
    keys = write_alphabet(spec.alphabet) | {"start": spec.nonterminals[spec.start]}
    if arrays.inline:
        rules = zip(spec.rules, arrays.numbers("", spec.weights), strict=True)
        name = spec.item_name
        return keys | {"rules": [(name(a), list(map(name, right)), w) for (a, right), w in rules]}
    arrays.indices("rules.index", np.array([(left, len(right)) for left, right in spec.rules], np.int64))
    arrays.indices("rules.items", np.fromiter(chain.from_iterable(r for _, r in spec.rules), np.int64))
    return keys | {"nonterminals": list(spec.nonterminals), "rules": arrays.numbers("rules", spec.weights)}


def describe(spec: GrammarSpec) -> dict[str, Any]:
    from rnnwa.check.grammars import useful

    lengths = [len(right) for _, right in spec.rules]
    rules = [rule for rule, sign in zip(spec.rules, spec.weights.signs, strict=True) if sign]
    return {
        "symbols": len(spec.alphabet),
        "nonterminals": len(spec.nonterminals),
        "useful_nonterminals": len({rules[number][0] for number in useful(rules, [spec.start])}),
        "start": spec.nonterminals[spec.start],
        "rules": len(spec.rules),
        "empty_rules": lengths.count(0),
        "longest_rule": max(lengths),
        "alphabet": list(spec.alphabet.symbols),
    }
