"""Derivation trees, as `parse` and the search return them."""

import json
import re
from typing import NamedTuple

from rnnwa.numeric.weight import Weight


class Tree(NamedTuple):
    """A nonterminal and what it is rewritten as: trees, and the names of symbols."""

    label: str
    children: "tuple[Tree | str, ...]"

    def __str__(self) -> str:
        """Brackets, as in `(S (NP she) (VP left))`. A name with a bracket, quote or space is quoted."""
        pieces: list[str] = []
        waiting: list[Tree | str | None] = [self]
        while waiting:
            if (node := waiting.pop()) is None:
                pieces.append(")")
                continue
            name = node if isinstance(node, str) else node.label
            name = json.dumps(name, ensure_ascii=False) if re.search(r'[\s()"]', name) else name
            pieces.append(f" {name}" if isinstance(node, str) else f" ({name}")
            waiting += [] if isinstance(node, str) else [None, *reversed(node.children)]
        return "".join(pieces)[1:]


class Derivation(NamedTuple):
    tree: Tree
    weight: Weight
