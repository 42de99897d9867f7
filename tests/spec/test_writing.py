import math
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from oracles import CELLS, all_strings, automaton_weight, model_from, random_automaton, random_network

from rnnwa import Model, load, loads
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec import writing
from rnnwa.spec.reading import parse_spec, read_spec
from rnnwa.spec.writing import spec_text, write_spec

STORED = Path(__file__).with_name("format1")


@pytest.fixture(params=["inline", "stored"])
def either_form(request, monkeypatch):
    if request.param == "stored":
        monkeypatch.setattr(writing, "INLINE_SCALARS", -1)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, in which every spec gets an array file."""
    monkeypatch.setattr(writing, "INLINE_SCALARS", -1)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def loop(weight):
    return parse_spec(f"{{kind: wfa, initial: {{s: 1}}, arcs: [[s, a, s, {weight}]], final: {{s: 1}}}}")


@pytest.mark.parametrize("seed", range(8))
def test_automata_come_back_exactly(seed, either_form, tmp_path):
    document = random_automaton(random.Random(seed), signed=True, epsilons=seed % 2, failures=not seed % 2)
    write_spec(model_from(document).spec, tmp_path / "m.yaml")
    for model in (load(tmp_path / "m.yaml"), loads(spec_text(model_from(document).spec))):
        assert all(
            model.exact_weight(text) == automaton_weight(document, text) for text in all_strings("ab", 2)
        )


@pytest.mark.parametrize("cell", CELLS)
def test_networks_come_back_exactly(cell, either_form):
    network = model_from(
        random_network(random.Random(0), [cell, "gru"], embedding=len(cell) % 2, denominator=7)
    )
    assert loads(spec_text(network.spec)).weight_bounds("ab", 40) == Model(network).weight_bounds("ab", 40)


@pytest.mark.parametrize(
    "weight", [np.float32(0.1), 5e-324, Fraction(29, 50), Fraction(1, 3**9000), 10**5000], ids=type
)
def test_numbers_come_back_exactly(weight, either_form):
    spec, binary = loop(1), isinstance(weight, float | np.floating)
    weights = Numbers.of(np.array([weight]) if binary else [weight])
    copy = parse_spec(spec_text(replace(spec, arcs=replace(spec.arcs, weights=weights))))
    assert copy.arcs.weights.fractions()[0] == Fraction(*weight.as_integer_ratio())


def test_awkward_text_stays_text(either_form):
    symbols = [
        "no",
        "1.0",
        "~",
        "#",
        ": ",
        "'",
        '"',
        "*a",
        "\n",
        " ",
        "\x85",
        "\ufeff",
        "\0",
        "é",
        "🙂",
        "<<",
    ]
    document = {"kind": "wfa", "name": "- x", "description": "a: b\n#c", "separator": "", "states": symbols}
    document |= {"initial": {"~": 1}, "arcs": [[s, s, s, 1] for s in symbols], "final": {"<<": 1}}
    spec = parse_spec(spec_text(model_from(document).spec))
    assert list(spec.alphabet.symbols) == spec.states == symbols
    assert (spec.name, spec.description) == ("- x", "a: b\n#c")


def test_an_old_array_file_goes_unless_a_copy_needs_it(folder):
    write_spec(loop(2), "m.yaml")
    write_spec(loop(3), "m.yaml")
    assert len(list(folder.glob("*.safetensors"))) == 1
    shutil.copy("m.yaml", "m.yaml.bak")
    write_spec(loop(4), "m.yaml")
    assert (load("m.yaml.bak").weight("a"), load("m.yaml").weight("a")) == (3, 4)


@pytest.mark.parametrize("replaced", [0, 1])
def test_an_interrupted_write_leaves_a_matching_pair(replaced, folder, monkeypatch):
    write_spec(loop(2), "m.yaml")
    before, allowed = sorted(folder.iterdir()), [os.replace] * replaced

    def interrupted(source, target):
        if not allowed:
            raise KeyboardInterrupt
        allowed.pop()(source, target)

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_spec(loop(3), "m.yaml")
    assert sorted(folder.iterdir()) == before
    assert load("m.yaml").weight("a") == 2


def test_a_stream_gets_the_arrays_inside_the_spec(folder, capsys):
    write_spec(loop(2), "/dev/stdout")
    assert loads(capsys.readouterr().out).weight("a") == 2


def test_stored_files_of_format_1_keep_their_meaning():
    """These files must never be written again: they stand for the ones that users have."""
    for name in ("automaton.yaml", "automaton-inline.yaml", "automaton-piped.yaml"):
        model = load(STORED / name)
        assert [model.exact_weight(text) for text in ("", "a", "ab")] == [Fraction(1, n) for n in (6, 20, 80)]
    assert read_spec(STORED / "network.yaml").neurons == ("count",)
    # The neuron counts 1/2 and then 3/4, and the marker's logit is the neuron less 1/2.
    assert float(load(STORED / "network.yaml").weight("a")) == pytest.approx(0.5 / (1 + math.exp(-0.25)))


def test_concurrent_writers_leave_one_spec_with_its_arrays(folder):
    with ThreadPoolExecutor(4) as pool:
        for _ in range(25):
            list(pool.map(lambda weight: write_spec(loop(weight), "m.yaml"), [2, 3, 2, 3]))
            assert load("m.yaml").weight("a") in (2, 3)
            assert len(list(folder.iterdir())) == 2
