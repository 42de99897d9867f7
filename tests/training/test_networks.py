"""`rnnwa net`, and specs of `kind: network`."""

import itertools
import math
import random
from pathlib import Path

import numpy as np
import pytest

from rnnwa.api.feedforward import fit, load_network
from rnnwa.errors import InputError
from rnnwa.spec.reading import parse_spec
from rnnwa.spec.writing import spec_text

GATES = {"and": [0, 0, 0, 1], "or": [0, 1, 1, 1], "nand": [1, 1, 1, 0], "xor": [0, 1, 1, 0], "not": [1, 0]}
TEACHING = """kind: network
columns: [x1, x2, label]
classes: [cat, dog]
layers:
  - {activation: relu, weights: [[0.5, -0.5], [1, 1]]}
  - {activation: relu, weights: [[1, 0], [-1, 0]], bias: [0.5, 0.25]}
softmax: true
"""


def write(rows, name="t.csv"):
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return name


def truth_table(gate):
    inputs = itertools.product([0, 1], repeat=len(GATES[gate]) // 2)
    return write([[*row, answer] for row, answer in zip(inputs, GATES[gate], strict=True)])


def predictions(outcome):
    return [line["prediction"] for line in outcome.lines]


@pytest.mark.parametrize("gate", GATES)
def test_bundled_gates(cli, gate):
    assert predictions(cli(f"net predict {gate}.yaml {truth_table(gate)} --json")) == GATES[gate]


@pytest.mark.parametrize("gate", ["and", "or", "nand", "not"])
def test_the_perceptron_learns_what_a_plane_separates(cli, gate):
    assert cli(f"net fit {truth_table(gate)} --perceptron -o m.yaml --json").json["status"] == "converged"
    assert predictions(cli("net predict m.yaml t.csv --json")) == GATES[gate]


def test_xor_needs_a_hidden_layer(cli):
    assert "hidden layer" in cli(f"net fit {truth_table('xor')} --perceptron --epochs 50 -o m.yaml").err
    cli("net fit t.csv -o m.yaml")
    assert cli("net predict m.yaml t.csv").out == "0\n1\n1\n0\n"


def test_the_perceptron_rule(cli):
    # AND wrongly answers 0 at (1, 0), so the input is added to its weights and 1 to its bias.
    cli(f"net fit {write([[1, 0, 1]])} --from and.yaml --epochs 1 -o m.yaml")
    (layer,) = load_network("m.yaml").spec.layers
    assert (layer.weights.floats.tolist(), layer.bias.floats.tolist()) == ([[2, 1]], [-0.5])


@pytest.mark.parametrize(
    "options",
    [
        "--perceptron",
        "--hidden 0",
        "--hidden 8,8 --activation parametric-relu --dropout 0.1",
        "--activation leaky-relu --loss squared-error --optimizer nesterov --scaling range",
        "--activation tanh --loss binary-cross-entropy --batch-size full --scaling standard",
        "--activation sigmoid --hidden 16,16 --pretrain 2 --learning-rate 0.05",
    ],
)
def test_three_clouds_on_very_different_scales(cli, options):
    rng = np.random.default_rng(0)
    centers = {"ant": (0, 0), "bee": (9, 0), "cow": (0, 9)}
    write(
        [
            [*(rng.normal(center) * [1e-3, 1e5] + [5, 1e9]), name]
            for name, center in centers.items()
            for _ in range(30)
        ]
    )
    assert cli(f"net fit t.csv {options} --epochs 40 -o m.yaml").status == 0
    assert cli("net predict m.yaml t.csv --score --json").json["accuracy"] == 1


def test_regression_answers_in_the_targets_units(cli):
    cli(f"net fit {write([[x, 1000 + 50 * x] for x in range(12)])} --hidden 0 --epochs 600 -o m.yaml")
    assert list(map(float, predictions(cli("net predict m.yaml - --json", "3\n20\n")))) == pytest.approx(
        [1150, 2000], rel=1e-3
    )
    score = cli("net predict m.yaml t.csv --score --json").json
    assert (score["accuracy"], score["cross_entropy"], score["mse"] < 1) == (None, None, True)


def test_several_targets_of_0_and_1_get_sigmoids(cli):
    write([["a", "b", "sum", "carry"], *([a, b, a ^ b, a & b] for a in (0, 1) for b in (0, 1))])
    cli("net fit t.csv --target sum --target carry --epochs 300 -o m.yaml")
    assert np.round(np.array(predictions(cli("net predict m.yaml - --json", "1,1\n")), float)).tolist() == [
        [0, 1]
    ]
    assert cli("net predict m.yaml t.csv --score --json").json["accuracy"] == 1


@pytest.mark.parametrize(
    ("targets", "classes"),
    [
        ("10 2 2.0 10 -1 -1", ("-1", "2", "10")),
        ("no yes no", ("no", "yes")),
        ("0.5 1 0.5 1", ()),
        ("1 2 3 4 5", ()),
    ],
)
def test_words_and_a_few_integers_mean_classes(cli, targets, classes):
    assert fit(write(enumerate(targets.split())), epochs=0).model.spec.columns.classes == classes


def test_columns_are_found_by_name_or_by_place(cli):
    rows = [
        [n, f"id{n}", "yes" if colour == "red" else "no", n % 3, colour]
        for n, colour in enumerate(["red", "blue"] * 4)
    ]
    write([["", "name", "ripe", "size", "colour"], *rows])
    cli("net fit t.csv --target ripe --ignore name --epochs 100 -o m.yaml")
    for table in [
        "Colour,extra,Size\nred,7,1\nblue,7,1\n",
        "1,red\n1,blue\n",
        "0,x,no,1,red\n0,y,no,1,blue\n",
    ]:
        assert cli("net predict m.yaml -", table).out == "yes\nno\n"
    assert (
        "<stdin>:1: there is no column 'colour'; did you mean 'color'?"
        in cli("net predict m.yaml -", "color,size\nred,1\n").err
    )
    assert "<stdin>:2: column 'colour' holds 'rde'" in cli("net predict m.yaml -", "1,red\n1,rde\n").err
    assert "the table has 2 column(s)" in cli("net predict m.yaml - --score", "1,red\n").err


def test_a_class_spelt_in_two_ways_gets_a_note(cli):
    assert "both 'cat' and 'Cat'" in fit(write(enumerate(["cat", "cat", "dog", "Cat"])), epochs=0).notes[0]


@pytest.mark.parametrize("hidden", [3, 900])
def test_a_saved_network_answers_as_it_did(cli, hidden):
    table = write([["x", "no", "y"], *([n / 7, "on" if n % 2 else "null", n * n / 3] for n in range(9))])
    network = fit(table, hidden=hidden, activation="parametric-relu", epochs=2).model
    network.save("m.yaml")
    assert load_network("m.yaml").predict(table) == network.predict(table)
    assert spec_text(parse_spec(spec_text(network.spec))) == spec_text(network.spec)


def test_explain_gives_the_step_as_worked_by_hand(cli):
    Path("m.yaml").write_text(TEACHING)
    write([[2, 1, "dog"]])
    step = cli("net fit t.csv --from m.yaml --explain --optimizer sgd --learning-rate 0.1 --json").json[
        "explanation"
    ]

    def numbers(part, name):
        return np.array(step[part][name], float)

    cat = 1 / (1 + math.exp(-1))  # the logits are 1 and relu(-0.25)
    assert numbers("values", "layer 1 values").tolist() == [[0.5, 3]]
    assert float(step["loss"]) == pytest.approx(-math.log(1 - cat))
    assert numbers("gradients", "layer 2 weights") == pytest.approx(np.array([[cat * 0.5, cat * 3], [0, 0]]))
    assert numbers("weights_after", "layer 1 bias") == pytest.approx([-0.1 * cat, 0])
    assert step["loss_after"] < step["loss"]
    assert (
        "gradient of layer 2 weights\tunit 1\t0.3655\t2.193\n"
        in cli("net fit t.csv --from m.yaml --explain").out
    )


def test_the_report_shows_vanishing_gradients_and_their_remedies(cli):
    rng = np.random.default_rng(0)
    table = write([[*row, int(row.sum() > 0)] for row in rng.normal(size=(200, 6))])

    def first_layers_share(**options):
        sizes = fit(table, hidden=[12] * 7, epochs=0, gradients=True, **options).gradients_before.by_layer
        return sizes["layer 1 weights"] / sizes["layer 8 weights"]

    assert first_layers_share(activation="sigmoid") < 0.003
    assert first_layers_share(activation="relu") > 0.1
    assert first_layers_share(activation="sigmoid", pretrain=5) > 5 * first_layers_share(activation="sigmoid")


def test_a_terminal_gets_the_largest_outputs_first(cli, monkeypatch):
    monkeypatch.setattr("rnnwa.cli.output.on_terminal", lambda: True)
    Path("m.yaml").write_text(
        "{kind: network, classes: [a, b, c, d, e],"
        " layers: [{activation: linear, weights: [[1], [5], [3], [4], [2]]}]}"
    )
    assert "b: 5, d: 4, c: 3, e: 2\n" in cli("net predict m.yaml - --outputs", "1\n").out


def test_the_report_counts_dead_relus(cli):
    Path("m.yaml").write_text(TEACHING)
    write([[1, 2, "dog"], [0, 1, "cat"]])
    report = cli("net fit t.csv --from m.yaml --gradients --epochs 0 --json").json["gradients_before"]
    assert report["dead_relus"] == {"layer 1": 1, "layer 2": 0}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("net fit t.csv --hidden 8x", "--hidden needs whole numbers"),
        ("net fit t.csv --hidden 99999,99999", "the limit is"),
        ("net fit t.csv --activation reul", "did you mean 'relu'"),
        ("net fit t.csv --target 9", "a number from 1 to 3"),
        ("net fit t.csv --outputs linear --loss cross-entropy", "does not suit"),
        ("net fit t.csv --from and.yaml --hidden 3", "--hidden cannot be used with --from"),
        ("net fit t.csv --perceptron --hidden 3", "--perceptron is one layer"),
        ("net fit t.csv -o nowhere/m.yaml", "cannot write it"),
        ("net predict loop.yaml t.csv", "`kind: network` is needed"),
        ("net predict not.yaml t.csv", "t.csv:1: the table has 3 column(s)"),
    ],
)
def test_bad_options(cli, line, message):
    truth_table("and")
    outcome = cli(line)
    assert (outcome.status, message in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[1, 0], [-1, 0]]", "[[1], [-1]]", ":6: .* must have 2 entries"),
        ("[cat, dog]", "[cat]", ":3: 2 output.* need 2 classes"),
        ("x1, x2, label", "x1, label", ":2: the columns give 1 feature"),
        ("x1, x2", "x1, x1", ":2: 'x1' is listed twice"),
        ("0.25", "1e400", ":6: .*runs in doubles"),
        ("softmax: true", "scaling: {center: [0, 0], scale: [1, 0]}", ":7: a scale cannot be 0"),
        ("softmax: true", "targets: [lable]", ":7: .*did you mean 'label'"),
    ],
)
def test_bad_specs(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_spec(TEACHING.replace(old, new))


def test_damaged_specs_give_only_input_errors(cli):
    rng = random.Random(0)
    table = write([[1, 2, "dog"]])
    text = (
        TEACHING + "scaling: {center: [0, 0], scale: [1, 2]}\ntargets: [label]\nignored: []\ncategories: {}\n"
    )
    words = text.replace("[", "[ ").replace("]", " ]").replace(",", " ,").replace("\n", " \n").split(" ")
    statuses = []
    for _ in range(150):
        damaged = words.copy()
        damaged[rng.randrange(len(words))] = rng.choice([*words, "[]", "1e308", "parametric-relu", "x1: []"])
        Path("m.yaml").write_text(" ".join(damaged))
        statuses.append(cli(f"net predict m.yaml {table} --score").status)
    assert set(statuses) == {0, 2}
