import io
import json
import random
import re
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from damage import fuzz
from oracles import all_strings, model_from, network_weight, random_network
from safetensors.numpy import load_file, save, save_file

from rnnwa import Model
from rnnwa.api.torch import export_torch, import_torch
from rnnwa.errors import InputError
from rnnwa.formats.tensors import load_tensors
from rnnwa.formats.vocabularies import read_vocabulary, vocabulary_text

STRINGS = all_strings("ab", 2)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("vocab").write_text("a\nb\n$\n")


def network(cells=("lstm",), embedding=True, units=4):
    """A random network that starts from zero, in numbers that float32 holds."""
    document = random_network(random.Random(0), cells, units, embedding=embedding, denominator=16)
    for layer in document["layers"]:
        layer |= {key: [0] * units for key in layer if key.startswith("initial")}
    return document


def state_dict(document):
    def table(key):
        return [document[key][token] for token in "ab$"]

    tensors = {"decoder.weight": table("prediction"), "decoder.bias": table("prediction_bias")}
    if "embedding" in document:
        tensors["encoder.weight"] = table("embedding")
    for number, layer in enumerate(document["layers"]):
        feed = (
            np.transpose(list(layer["input"].values()))
            if isinstance(layer["input"], dict)
            else layer["input"]
        )
        parts = {"weight_ih": feed, "weight_hh": layer["weights"], "bias_ih": layer["bias"]}
        parts["bias_hh"] = layer["recurrent_bias"]
        tensors |= {f"core.{name}_l{number}": part for name, part in parts.items()}
    return {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}


def imported(tensors, **options):
    save_file(tensors, "m.safetensors")
    return import_torch("m.safetensors", vocab="vocab", **{"end": "$"} | options)


def assert_weights(model, document):
    expected = [float(network_weight(document, string)) for string in STRINGS]
    assert [float(model.weight(string)) for string in STRINGS] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("embedding", [False, True])
@pytest.mark.parametrize("units", [2, 3, 4])
@pytest.mark.parametrize("cells", [["lstm", "lstm"], ["gru"], ["tanh"], ["relu", "relu"]])
def test_weights(cells, units, embedding):
    document = network(cells, embedding, units)
    activation = cells[0] if cells[0] in ("tanh", "relu") else None
    choice = "one-hot" if units == 3 and not embedding else None
    assert_weights(imported(state_dict(document), activation=activation, embedding=choice), document)


@pytest.mark.parametrize("dropped", ["encoder.weight", "decoder.weight", None])
def test_tied_weights_under_either_name(dropped):
    document = network(units=2)
    document["embedding"] = document["prediction"]
    tensors = {name: tensor for name, tensor in state_dict(document).items() if name != dropped}
    assert_weights(imported(tensors), document)


def test_a_start_token_stays_a_symbol():
    document = network()
    model = imported(state_dict(document), start="b")
    document["embedding"]["$"] = document["embedding"]["b"]
    assert_weights(model, document)


def test_the_end_token_need_not_be_last():
    document = network()
    Path("vocab").write_text("<eos>\nb\na\n")
    tensors = {n: t[::-1].copy() if "coder" in n else t for n, t in state_dict(document).items()}
    assert_weights(imported(tensors, end="<eos>"), document)


def test_npz(cli):
    np.savez_compressed("m.npz", **state_dict(network()))
    assert cli("import torch m.npz --vocab vocab --end $ -o m.yaml").status == 0
    weight = cli("eval m.yaml ab --json").json["weight"]
    assert float(weight) == pytest.approx(float(network_weight(network(), "ab")))


def test_bfloat16():
    header = json.dumps({"x": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    content = len(header).to_bytes(8, "little") + header + bytes([0xC0, 0x3F, 0x00, 0xC0])
    assert load_tensors(content)["x"].tolist() == [1.5, -2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"norm.weight": np.ones(4)}, "'norm.weight' is left over"),
        ({"core.weight_hh_l0_reverse": np.ones((16, 4))}, "bidirectional"),
        ({"core.weight_hr_l0": np.ones((2, 4))}, "needs \\[4, 4\\]"),
        ({"core.weight_hh_l0": np.ones((4, 4))}, "activation="),
        ({"core.weight_hh_l0": np.ones((7, 4))}, "fits no RNN"),
        ({"core.bias_hh_l0": np.full(16, np.nan)}, "finite"),
        ({"core.bias_hh_l0": None}, "'core.bias_hh_l0' is missing"),
        (
            {"decoder.weight": np.ones((5, 4)), "encoder.weight": np.ones((5, 2))},
            "5 rows, but the vocabulary has 3 tokens",
        ),
        ({"encoder.weight": None}, "no embedding"),
    ],
)
def test_errors(changes, message):
    tensors = {
        name: tensor for name, tensor in (state_dict(network()) | changes).items() if tensor is not None
    }
    with pytest.raises(InputError, match=rf"m\.safetensors: .*{message}"):
        imported(tensors)


@pytest.mark.parametrize(
    "text",
    [
        "a\n \n[PAD]\n",
        "\ufeffa \r\n \r\n[PAD]\r\n\r\n",
        '["a", " ", "[PAD]"]',
        '{\n  "[PAD]": 2,\n  "a": 0, " ": 1}',
        '{"0": "a", "2": "[PAD]", "1": " "}',
    ],
)
def test_vocabularies(text):
    Path("vocab").write_text(text)
    assert read_vocabulary("vocab") == ["a", " ", "[PAD]"]


@pytest.mark.parametrize("tokens", [["a", "<eos>"], ["\n", " a"], ["[", '"', "a"], ["{", '"a']])
def test_a_written_vocabulary_is_read_back(tokens):
    Path("vocab").write_text(vocabulary_text(tokens))
    assert read_vocabulary("vocab") == tokens


@pytest.mark.parametrize("cells", [["lstm", "lstm"], ["gru", "tanh"], ["tanh"]])
@pytest.mark.parametrize("embedding", [False, True])
def test_round_trip(cells, embedding):
    document = network(cells, embedding, 3)
    export_torch(Model(model_from(document)), "m.safetensors", vocab="tokens")
    assert {tensor.dtype.name for tensor in load_file("m.safetensors").values()} == {"float32"}
    assert_weights(import_torch("m.safetensors", vocab="tokens", end="$", activation="tanh"), document)


def test_each_layer_comes_back_with_its_own_activation():
    document = network(["relu", "gru", "tanh"])
    export_torch(Model(model_from(document)), "m.safetensors")
    assert_weights(import_torch("m.safetensors", vocab="vocab", end="$"), document)
    with pytest.raises(InputError, match="records an activation other than relu"):
        import_torch("m.safetensors", vocab="vocab", end="$", activation="relu")


def test_an_initial_state_joins_the_marker_or_is_refused():
    document = random_network(random.Random(0))
    export_torch(Model(model_from(document)), "m.safetensors")
    assert_weights(import_torch("m.safetensors", vocab="vocab", end="$", activation="relu"), document)
    document = network()
    document["layers"][0]["initial"][0] = Fraction(1, 2)
    with pytest.raises(InputError, match="other than zero"):
        export_torch(Model(model_from(document)), "m.safetensors")


def test_fuzz(tmp_path):
    tensors, npz = state_dict(network(units=1)), io.BytesIO()
    np.savez(npz, **tensors)
    for content in (save(tensors), npz.getvalue()):
        fuzz(lambda file: import_torch(file, vocab="vocab", end="$"), content, tmp_path / "m", 200, False)
    for content in (b'{"a": 0, "b": 1,\n"c": 2}', b'["a", "b"]', b"a\nb\nc\n"):
        fuzz(read_vocabulary, content, tmp_path / "tokens", 150, False)


@pytest.mark.parametrize(
    ("tokens", "typed", "marker"),
    [
        (["<pad>", "$"], "$<pad>", "<eos>"),
        (["the", "cat"], "cat the", "$"),
        ([" the", "cat"], "cat the", "$"),
    ],
)
def test_how_strings_are_typed(tokens, typed, marker, cli):
    Path("vocab").write_text(json.dumps([*tokens, "<eos>"]))
    model = imported(state_dict(network()), end="<eos>")
    assert model.core.spec.marker == marker
    model.save("m.yaml")
    weight = cli(f"eval m.yaml '{typed}' --json").json["weight"]
    assert float(weight) == pytest.approx(float(network_weight(network(), "ba")))


def test_a_zip_bomb_is_refused():
    np.savez_compressed("m.npz", zeros=np.zeros(2**21))
    with pytest.raises(InputError, match="unpacks to more than"):
        import_torch("m.npz", vocab="vocab", end="$")


def random_tensors(**shapes):
    rng = np.random.default_rng(0)
    return {name.replace("__", "."): rng.normal(size=shape).astype("f4") for name, shape in shapes.items()}


def gru(name, inputs, units):
    shapes = {"weight_ih_l0": (3 * units, inputs), "weight_hh_l0": (3 * units, units)}
    return random_tensors(**{f"{name}.{part}": shape for part, shape in shapes.items()})


TABLES = random_tensors(z__weight=(3, 4), a__weight=(3, 4))
BIAS = random_tensors(a__bias=3)
LSTM = random_tensors(r__weight_ih_l0=(16, 4), r__weight_hh_l0=(16, 4))


@pytest.mark.parametrize(
    ("tensors", "option", "value", "roles"),
    [
        (TABLES | gru("r", 4, 4), "embedding", "a", "embedding is a.weight.*output is z.weight"),
        (TABLES | gru("r", 4, 4), "embedding", "z.weight", "embedding is z.weight.*output is a.weight"),
        (TABLES | BIAS | gru("p", 4, 4) | gru("q", 4, 4), "layers", "q,p", "then q.*then p"),
        (TABLES | BIAS | LSTM | random_tensors(p__weight=(4, 4)), "layers", "r", "then r.*then p, a linear"),
        (random_tensors(emb__weight=(3, 3)) | gru("r", 3, 3), "embedding", "one-hot", "input is one-hot"),
        (random_tensors(out__weight=(3, 3)) | gru("r", 3, 3), "embedding", "out", r"out.weight \(tied\)"),
        (TABLES | BIAS | LSTM | random_tensors(u=(1, 1, 4), v=(1, 1, 4)), "initial", "v,u", "cell is u"),
    ],
)
def test_two_readings_are_refused_until_an_option_settles_them(tensors, option, value, roles):
    with pytest.raises(InputError, match=f"do not say.*{option}="):
        imported(tensors)
    assert re.search(roles, imported(tensors, **{option: value}).describe()["description"])


def test_widths_give_the_order_whatever_the_names(cli):
    tensors = random_tensors(z__weight=(3, 2), a__weight=(3, 4)) | gru("y", 2, 5) | gru("b", 5, 4)
    save_file(tensors, "m.safetensors")
    outcome = cli("import torch m.safetensors --vocab vocab --end $ --output m.yaml")
    assert re.search("embedding is z.weight; then y.*then b.*output is a.weight", outcome.err)
    assert cli("show m.yaml --json").json["layers"] == ["5 gru", "4 gru"]


def test_the_output_can_be_named():
    assert "embedding is a.weight" in imported(TABLES | LSTM, output="z").describe()["description"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": "r,r"}, "twice"),
        ({"layers": "rr"}, "no module 'rr'.*did you mean 'r'"),
        ({"embedding": "zz"}, "no tensor 'zz'"),
        ({"embedding": "one-hot"}, "fit together with these options"),
        ({"embedding": "z", "output": "z"}, "fit together with these options"),
        ({"initial": "h"}, "no tensor 'h'"),
        ({"state": "model"}, "one state dictionary"),
    ],
)
def test_options_that_do_not_fit(options, message):
    with pytest.raises(InputError, match=message):
        imported(TABLES | BIAS | LSTM, **options)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("v.json", '// tokens\n["a", "$"]', "not valid JSON"),
        ("v.json", "3", "in a list or a map"),
        ("v", '{"a": "0", "$": "1"}', "the index of 'a' is \"0\""),
        ("v", "", "no tokens"),
    ],
)
def test_bad_vocabularies(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_vocabulary(name)


def test_another_tools_model_is_named():
    with zipfile.ZipFile("m.keras", "w") as archive:
        archive.writestr("metadata.json", "{}")
    Path("m.onnx").write_bytes(b"\x08\x08\x12\x07pytorch")
    for file, name in [("m.keras", "a Keras model"), ("m.onnx", "an ONNX model")]:
        with pytest.raises(InputError, match=f"this is {name}"):
            import_torch(file, vocab="vocab", end="$")
