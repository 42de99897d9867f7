"""`rnnwa train`."""

import math
import signal
from pathlib import Path

import pytest

import rnnwa
from rnnwa.api.training import train
from rnnwa.training.loop import Trainer

CORPUS = "ab\n" * 30 + "abba\n" * 10


@pytest.mark.parametrize("cell", ["lstm", "gru", "relu", "tanh", "sigmoid"])
def test_a_model_learns_the_corpus_frequencies(cli, cell):
    options = (
        f"--cell {cell} --hidden 12 --batch-size full --epochs 150 --learning-rate 0.05 --verdict-timeout 0"
    )
    assert cli(f"train - {options} -o m.yaml", CORPUS).status == 0
    weights = [float(line["weight"]) for line in cli("eval m.yaml ab abba --json").lines]
    assert weights == pytest.approx([0.75, 0.25], abs=0.04)


def test_the_defaults_learn_a_corpus_of_one_string():
    assert float(train(["abc"]).model.weight("abc")) > 0.99


@pytest.mark.parametrize("shape", [{"hidden": 3}, {"cell": "gru", "hidden": 40, "layers": 2, "embedding": 5}])
def test_the_saved_model_has_the_loss_that_was_reported(tmp_path, shape):
    training = train(["abcab"] * 10, epochs=3, validation=0.2, **shape)
    training.model.save(tmp_path / "m.yaml")
    cost = -rnnwa.load(tmp_path / "m.yaml").weight("abcab").log
    assert cost / 6 == pytest.approx(training.kept.validation_loss, rel=1e-5)


def test_the_seed_fixes_the_model(cli):
    specs = [
        cli(f"train - --hidden 4 --epochs 2 --dropout 0.2 --seed {seed}", CORPUS).out for seed in (7, 7, 8)
    ]
    assert specs[0] == specs[1] != specs[2]


@pytest.mark.parametrize(
    ("options", "corpus", "symbols"),
    [
        ("", "\ufeffb é \r\n$\r\n", (" ", "$", "b", "é")),
        ("", "ba  \nε\n\n", ("a", "b")),
        ("--tokens", "no way\nway  010\n", ("010", "no", "way")),
        ("--tokens --min-count 2", "no way\nway out\n", ("<unk>", "way")),
        ("--min-count 2", "aab\n", ("<unk>", "a")),
        ("--corpus-format pautomac", "2 11\n2 10 9\n0\n", ("9", "10")),
    ],
)
def test_the_alphabet_comes_from_the_corpus(cli, options, corpus, symbols):
    assert rnnwa.loads(cli(f"train - {options} --hidden 2 --epochs 1", corpus).out).symbols == symbols


def test_training_goes_on_from_a_spec(cli):
    options = "--from geometric.yaml --set z=1 --verdict-timeout 0 -o m.yaml"
    cli(f"train - {options} --epochs 0", "a\n")
    assert float(cli("eval m.yaml aa --json").json["weight"]) == pytest.approx(0.25 / (1 + math.exp(-1)))
    cli(f"train - {options} --epochs 200 --learning-rate 0.05", "a\n")
    assert cli("eval m.yaml a --json").json["weight"] > 0.9


def test_a_line_longer_than_the_window_is_learnt():
    training = train(["abc" * 300], cell="gru", hidden=8, window=10, epochs=30, learning_rate=0.05)
    assert training.model.weight("abc" * 300).log > -20


@pytest.mark.parametrize("corpus", [CORPUS, "ab\n"])
def test_a_diverging_run_gives_advice_and_a_usable_model(cli, corpus):
    options = "--cell relu --optimizer sgd --learning-rate 1e6 --clip 0 --verdict-timeout 0"
    outcome = cli(f"train - {options} -o m.yaml --json", corpus)
    assert outcome.json["status"] == "diverged"
    assert "Try --learning-rate 0.05 and --clip 1" in outcome.err
    assert cli("eval m.yaml ab --json").json["weight"] > 1e-3


def test_ctrl_c_saves_the_best_model_so_far(cli, monkeypatch):
    step, steps = Trainer.step, iter(range(10**6))

    def step_until_interrupted(trainer, batch):
        if next(steps) == 99:
            signal.raise_signal(signal.SIGINT)
        return step(trainer, batch)

    monkeypatch.setattr(Trainer, "step", step_until_interrupted)
    report = cli("train - --hidden 16 --learning-rate 0.05 --epochs 100000 -o m.yaml --json", "abba\n").json
    assert (report["status"], report["epochs"]) == ("interrupted", 100)
    assert cli("eval m.yaml abba --json").json["weight"] > 0.9


def test_explain_shows_the_values_that_evaluation_gives(cli):
    step = cli("train - --from never-halts.yaml --explain --json", "aa\n").json["explanation"]
    assert step["rows"] == ["$", "$a", "$aa"]
    stopping = [float(row[-1]) for row in step["values"]["probabilities"]]
    assert stopping == pytest.approx([1 / (1 + math.exp(2 * (t + 1))) for t in range(3)])
    assert float(step["loss"]) == pytest.approx(
        -float(cli("eval never-halts.yaml aa --json").json["log_weight"]) / 3
    )
    assert step["loss_after"] < step["loss"]


def test_explain_names_the_output_rows_by_symbol(cli):
    lines = [
        line.split("\t")
        for line in cli("train - --hidden 2 --embedding 2 --explain", "ba\n").out.splitlines()
    ]
    for matrix in ("gradient of prediction", "prediction after", "embedding before"):
        assert [line[1] for line in lines if line[0] == matrix] == ["a", "b", "$"]


def test_the_gradient_shrinks_by_the_recurrent_weight_at_each_step_back():
    start = rnnwa.loads(
        "{kind: rnn, alphabet: [a], weights: [[0.5, 0], [0, 0]], input: {$: [1, -1], a: [1, -1]},"
        " prediction: {$: [0, 0], a: [1, 1]}}"
    )
    report = train(["aaa"], start=start, epochs=0, gradients=True, verdict_timeout=0).gradients_before
    last = 1 / (1 + math.exp(-1.875))
    assert report.by_time_step == pytest.approx([last * math.sqrt(2), last / 2, last / 4, last / 8])
    assert report.dead_relus == {"layer 1": 1}


def test_the_plot_names_its_curves(cli):
    pytest.importorskip("matplotlib")
    outcome = cli("train - --hidden 4 --epochs 3 --validation 0.2 --gradients --plot p.svg", CORPUS)
    picture = Path("p.svg").read_text()
    assert "steps back: 4\t" in outcome.out
    assert all(label in picture for label in ["held out", "untrained"])
    assert "mathdefault" not in picture


@pytest.mark.parametrize(
    ("options", "corpus", "message"),
    [
        ("", "", "<stdin>:1: the corpus is empty"),
        ("", "\n  \n", "<stdin>:1: the corpus is empty"),
        ("--from geometric.yaml", "a\nab\n", "<stdin>:2: the symbol 'b'"),
        ("--from loop.yaml", "a\n", "needs a recurrent network"),
        ("--from geometric.yaml --hidden 4", "a\n", "--hidden cannot be used with --from"),
        ("--cell lsmt", "a\n", "did you mean 'lstm'"),
        ("--hidden 100000", "a\n", "the limit is"),
        ("--window 0", "a\n", "--window must be at least 1"),
    ],
)
def test_bad_input_leaves_the_output_alone(cli, options, corpus, message):
    Path("m.yaml").write_text("precious")
    outcome = cli(f"train - {options} -o m.yaml", corpus)
    assert (outcome.status, message in outcome.err) == (2, True)
    assert Path("m.yaml").read_text() == "precious"


@pytest.mark.parametrize("cell", ["lstm", "gru", "relu", "tanh"])
def test_the_empty_string_starts_out_as_rare_as_in_the_corpus(cell):
    corpus = ["abc", "cab", "bb"] * 100
    assert float(train(corpus, cell=cell, epochs=0).model.weight("")) < 1e-3
    assert float(train(corpus + [""] * 100, cell=cell, epochs=0).model.weight("")) > 0.1
