"""Reading CTC matrices and vocabularies, and writing them as specs."""

from fractions import Fraction

import numpy as np
import pytest
from safetensors.numpy import save_file

import rnnwa

ROWS = np.array([[0.6, 0.4], [0.6, 0.4]])


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "v.json").write_text('{"a": 1, "_": 0}')
    return lambda *files, blank="_": list(rnnwa.import_ctc(files, vocab="v.json", blank=blank))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
def test_the_model_is_the_stored_numbers(dtype):
    rows = np.tile(ROWS, (60, 1)).astype(dtype)
    for array in (rows, rows[None], rows[:, None], rows[:2]):
        model = rnnwa.from_ctc(array, "_a", blank=0)
        exact = Fraction(float(rows[0, 0])) ** (array.size // 2)
        assert model.exact_weight("") == exact


@pytest.mark.parametrize("frames", [2, 300])
def test_logits_with_minus_infinity_are_saved_and_read(frames, tmp_path):
    logits = np.random.default_rng(0).normal(size=(frames, 3)).astype("f4")
    logits[:, 2] = -np.inf
    rnnwa.from_ctc(logits, "_ab", blank="_").save(tmp_path / "m.yaml")
    model, odds = rnnwa.load(tmp_path / "m.yaml"), np.exp(logits.astype(float))
    assert float(model.weight("b")) == 0
    assert model.weight("").log == pytest.approx(np.log(odds[:, 0] / odds.sum(axis=1)).sum(), abs=1e-11)


def test_names_are_stems_or_keys(read):
    np.save("one.npy", ROWS)
    np.savez("many.npz", z=ROWS, y=np.log(ROWS) + 3)
    np.savez("bare.npz", ROWS)
    save_file({"q": ROWS, "p": ROWS}, "more.safetensors")
    models = read("one.npy", "many.npz", "bare.npz", "more.safetensors")
    assert [model.core.spec.name for model in models] == ["one", "z", "y", "bare", "p", "q"]
    assert [float(model.weight("a")) for model in models] == pytest.approx([0.64] * 6)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ([[0, 1], [0, np.nan]], "frame 1, column 1 .* NaN"),
        ([[0, np.inf]], "holds inf"),
        ([[-np.inf, -np.inf]], "every token the probability 0"),
        ([[0.5, 0.5], [0, 0]], "remove any padding"),
        (np.zeros((5, 3)), "3 columns, but there are 2 tokens"),
        (np.zeros((2, 5)), "transpose"),
        (np.zeros((3, 4, 2)), "its own array"),
        (np.zeros(2), "frames by tokens"),
        ([["a", "b"]], "type"),
    ],
)
def test_a_bad_array_is_refused_with_its_file(read, array, message):
    np.save("bad.npy", array)
    with pytest.raises(rnnwa.InputError, match=f"bad.npy.*{message}"):
        read("bad.npy")


@pytest.mark.parametrize("blank", ["", 0, np.int64(-2)])
def test_the_blank_may_be_an_empty_token(blank):
    assert float(rnnwa.from_ctc(ROWS, ["", "a"], blank=blank).weight("a")) == pytest.approx(0.64)


@pytest.mark.parametrize(
    ("tokens", "blank", "message"),
    [
        ("_a", None, "a token or a column"),
        ("_a", 0.5, "a token or a column"),
        (["_", ""], 0, "only the blank"),
        (["", ""], "", "only the blank"),
        ({0: "_", 1: "a"}, 0, "from tokens to their columns"),
    ],
)
def test_bad_tokens_are_refused(tokens, blank, message):
    with pytest.raises(rnnwa.InputError, match=message):
        rnnwa.from_ctc(ROWS, tokens, blank=blank)


def test_a_missing_blank_names_the_vocabulary(read):
    with pytest.raises(rnnwa.InputError, match=r"v\.json.*blank"):
        read("any.npy", blank="<pad>")


def test_a_damaged_file_is_refused(read, tmp_path):
    np.save("whole.npy", ROWS)
    content = (tmp_path / "whole.npy").read_bytes()
    for size in range(0, len(content), 3):
        (tmp_path / "cut.npy").write_bytes(content[:size])
        with pytest.raises(rnnwa.InputError, match=r"cut\.npy"):
            read("cut.npy")


@pytest.mark.parametrize(
    ("tokens", "space", "text"),
    [
        (["a", "<unk>", "b"], None, "a<unk>b"),
        (["a", "|", "b"], "|", "a b"),
        (["AH", "B", "CH"], None, "AH B CH"),
        (["▁the", "▁c", "at"], "▁", " the cat"),
    ],
)
def test_how_tokens_print(tokens, space, text):
    model = rnnwa.from_ctc(np.identity(4), [*tokens, "<pad>"], blank=-1, space=space)
    assert model.best_strings().results[0].string == text
    assert float(model.weight(text)) == 1
