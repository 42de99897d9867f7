import gzip
from fractions import Fraction
from pathlib import Path

import pytest
from damage import fuzz

from rnnwa import load, loads
from rnnwa.errors import InputError, LimitError
from rnnwa.spec.reading import parse_spec, read_spec

STORED = Path(__file__).with_name("format1")

DENSE = """kind: wfa
alphabet: [a, b]
parameters: {p: 1/3}
initial: [1, 0]
transitions:
  a: [[p, 0], [0, 0]]
  b:
    - [0, 1 - p]
    - [0,
       0]
final: [0, 1]
"""
SPARSE = """kind: wfa
weights: neglog
states: [s, t]
initial: {s: 0}
arcs:
  - [s, a, t, 0.5]
  - [t, b, t, inf]
failures:
  - [s, t, 1]
final: {t: 2}
"""
NETWORK = """kind: rnn
alphabet: [a]
activation: leaky-relu
slope: 1/8
neurons: [x, y]
weights: [[1, 0], [0, 1]]
input: {$: [1, 0], a: [0, 1]}
prediction:
  $: [1, 2]
  a: [3, 4]
"""


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + DENSE.replace("\n", "  \r\n").rstrip().encode(),
        f"# Über π\n---\n{DENSE}...\n".encode(),
        f"{DENSE}---\n".encode(),
        DENSE.replace("1 - p", "1 − p").encode(),
        DENSE.replace("[[p, 0], [0, 0]]", "[[p, 0], &zero [0, 0]]")
        .replace("[0,\n       0]", "*zero")
        .encode(),
        gzip.compress(DENSE.encode(), mtime=0),
    ],
    ids=["windows", "marks", "rule", "minus", "alias", "gzip"],
)
def test_files_as_people_save_them(content, tmp_path):
    (tmp_path / "m.yaml").write_bytes(content)
    assert load(tmp_path / "m.yaml").exact_weight("aab") == Fraction(2, 27)


def test_scalars_stay_text():
    symbols = ("no", "on", "010", "null", "1e3", "~", "1:30", "2001-01-01")
    spec = f"kind: wfa\nalphabet: [{', '.join(symbols)}]\ninitial:\narcs:\nfinal:"
    assert parse_spec(spec).alphabet.symbols == symbols


def test_parameters_are_overridden():
    assert loads(DENSE, {"p": 0.1}).exact_weight("ab") == Fraction(9, 100)
    with pytest.raises(InputError, match=":3: there is no parameter 'P' to set; did you mean 'p'"):
        loads(DENSE, {"P": 1})


@pytest.mark.parametrize(
    ("spec", "old", "new", "message"),
    [
        (DENSE, "kind", "knid", ":1: .*is 'knid' misspelt"),
        (DENSE, "wfa", "WFA", ":1: .*did you mean 'wfa'"),
        (DENSE, "wfa", "wfa\nformat: 2", ":2: .*upgrade rnnwa"),
        (DENSE, "final", "finals", ":11: .*did you mean 'final'"),
        (DENSE, "final: [0, 1]", "", ":1: .*lacks the key 'final'"),
        (DENSE, "final", "initial", ":11: the key 'initial' is already on line 4"),
        (DENSE, "[a, b]", "[a, b,\n a]", ":3: .*'a' twice"),
        (DENSE, "[a, b]", "[a, b, *]", ":2: .*needs quotes"),
        (DENSE, "[a, b]", "[a, b, New York]", ":2: .*holds white space"),
        (DENSE, "  b:", "  c:", ":7: the symbol 'c' is not in `alphabet`"),
        (DENSE, "  b:", "\tb:", ":7: .*not tabs"),
        (DENSE, "  b:", "\xa0\xa0b:", r":7: .*no-break space"),
        (DENSE, "kind: ", "kind:\xa0", ":2: .*no-break space"),
        (DENSE, "kind", "```yaml\nkind", ":1: .*Markdown fence"),
        (DENSE, "1 - p]", "1 - q]", ":8: .*'q' is not a parameter"),
        (DENSE, "1 - p]", "1 - p, 0]", ":8: .*must have 2 entries, but has 3"),
        (DENSE, "       0]", "       x]", ":10: 'x' is not a number"),
        (DENSE, "[1, 0]", "[1, 0", ":5: this is not valid YAML.*line 4"),
        (DENSE, "[1, 0]", "&a [*a]", ":4: .*inside what it names"),
        (DENSE, "[1, 0]", "[1, \0]", ":4: this is not valid YAML"),
        (DENSE, "final", "---\nfinal", ":12: a second YAML document"),
        (DENSE, "wfa", "wfa\narrays: gone.safetensors", ":2: .*keep it beside the spec"),
        (DENSE, DENSE, "# nothing", ":1: the file is empty"),
        (DENSE, DENSE, "0 1 a\n1\n", ":1: .*rnnwa import"),
        (SPARSE, "a, t, 0.5", "a, 0.5", ":6: an arc here must be a list of 4"),
        (SPARSE, "a, t,", "a, T,", ":6: the state 'T' is not in `states`; did you mean 't'"),
        (SPARSE, "[s, a,", "[s, ‘’,", ":6: .*straight quotes"),
        (SPARSE, "inf", "-inf", ":7: .*infinite weight"),
        (SPARSE, "[s, t, 1]", "[s, s, 1]", ":9: .*cut the cycle"),
        (SPARSE, "[s, a,", "[s, '',", ":9: .*mixed with epsilon"),
        (NETWORK, "[a]", "[a, $]", ":2: .*is the start and end marker"),
        (NETWORK, "leaky-relu", "tanh", ":4: `slope` belongs to"),
        (NETWORK, "[x, y]", "[x]", ":5: `neurons` must have 2 entries"),
        (NETWORK, "[[1, 0],", "[[1],", ":6: .*must have 2 entries, but has 1"),
        (NETWORK, "  a: [3, 4]\n", "", ":9: `prediction` lacks the key 'a'"),
        (NETWORK.replace("[a]", "[\xe9]"), "a: ", "e\u0301: ", ":7: .*Unicode spells them"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_line_and_the_cause(spec, old, new, message):
    with pytest.raises(InputError, match="^<text>" + message):
        parse_spec(spec.replace(old, new))


@pytest.mark.parametrize(
    "text",
    [
        "- " * 200_000,
        "{a: " * 200_000,
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
        SPARSE.replace("[s, t]\n", "10^12\n"),
        SPARSE.replace("0.5", "1e10"),
        DENSE.replace("1/3", "9^9^9^9"),
    ],
    ids=["lists", "mappings", "aliases", "states", "cost", "number"],
)
def test_limits(text):
    with pytest.raises(LimitError, match=r"^<text>:\d+: .*limit"):
        parse_spec(text)


@pytest.mark.parametrize("text", [DENSE, SPARSE, NETWORK], ids=["dense", "sparse", "network"])
def test_fuzz(text, tmp_path):
    fuzz(read_spec, text.encode(), tmp_path / "m.yaml", 400)


@pytest.mark.parametrize("name", ["automaton", "network"])
def test_fuzz_array_files(name, tmp_path):
    (arrays,) = STORED.glob(f"{name}.*.safetensors")
    spec = tmp_path / "m.yaml"
    text = (STORED / f"{name}.yaml").read_bytes()
    (tmp_path / arrays.name).write_bytes(arrays.read_bytes())
    fuzz(read_spec, text, spec, 200)
    spec.write_bytes(text)
    fuzz(lambda _: read_spec(spec), arrays.read_bytes(), tmp_path / arrays.name, 300, blamed=spec)
