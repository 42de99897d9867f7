"""A new kind of model needs its own module and one line in `KINDS`. This file is such a module."""

from dataclasses import dataclass

import pytest
from conformance.toy import Toy

import rnnwa
from rnnwa.spec import kinds
from rnnwa.spec.nodes import HEADER_KEYS
from rnnwa.spec.records import Spec


@dataclass(frozen=True, eq=False)
class UrnSpec(Spec):
    kind = "urn"
    symbols: str


def read(root):
    return UrnSpec(root.fields(["symbols"], HEADER_KEYS)["symbols"].text())


def size(spec):
    return 1


def write(spec, arrays):
    return {"symbols": spec.symbols}


def describe(spec):
    return {"colours": len(spec.symbols)}


class Urn(Toy):
    def __init__(self, spec):
        super().__init__(symbols=spec.symbols)
        self.spec = spec


@pytest.fixture
def urn(monkeypatch, tmp_path):
    monkeypatch.setitem(kinds.KINDS, "urn", kinds.Kind(__name__, f"{__name__}:Urn"))
    rnnwa.loads("kind: urn\nname: two colours\nsymbols: xy").save(tmp_path / "urn.yaml")
    return tmp_path / "urn.yaml"


def test_a_new_kind_is_saved_loaded_and_weighed(urn):
    assert float(rnnwa.load(urn).weight("x")) == pytest.approx(1 / 6)


def test_a_new_kind_is_shown(urn, cli):
    assert cli(f"show {urn} --json").json == {"kind": "urn", "name": "two colours", "colours": 2}


def test_a_kind_without_a_model_says_what_to_do():
    with pytest.raises(rnnwa.InputError, match=r"is not a language model .*`rnnwa compile`"):
        rnnwa.loads("kind: turing-machine\nblank: 0\nstart: A\nrules: []")
