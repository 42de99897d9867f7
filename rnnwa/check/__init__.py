"""Certificates and their checkers. Nothing here searches, and nothing sees a model: only a spec's record.

`verification.verify` is the entry. It compares the `digest`, and hands the certificate to the module for the
spec's kind. docs/proofs.md says what is trusted.

    automata    conditions on the graph of `paths`, and the sum by length of `series`
    grammars    bounds on the least solution of a grammar's equations
    networks    methods on the `core`: `box`, `cones`, `itinerary`, `polynomial` and `quadratic`
"""

from importlib import import_module
from types import ModuleType

from rnnwa.errors import InputError
from rnnwa.spec.records import Spec

_MODULES = {"wfa": "automata", "rnn": "networks", "grammar": "grammars"}
"""The module for each kind of spec. It has `canonical_form(spec)` and `check(spec, certificate, digits,
budget)`, and is loaded when it is needed."""


def checker_of(spec: Spec | None) -> ModuleType:
    if spec is None or spec.kind not in _MODULES:
        raise InputError("this kind of model has no certificates")
    return import_module(f"{__name__}.{_MODULES[spec.kind]}")
