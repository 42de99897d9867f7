"""The certificate file, `rnnwa verify`, and certificates that must not pass."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest
from mass_oracle import assert_true_of
from oracles import model_from, random_automaton

from rnnwa import load, loads
from rnnwa.algorithms import consistency as mass
from rnnwa.api.algebra import equivalent
from rnnwa.api.consistency import consistency, verify
from rnnwa.budget import Budget
from rnnwa.check.automata import check
from rnnwa.check.claims import Certificate, InvalidCertificateError
from rnnwa.check.digest import digest

COSTS = "kind: wfa\nweights: neglog\ninitial: {s: 0}\narcs: [[s, a, s, 0.693147]]\nfinal: {s: 0.693147}\n"
JUNK = [
    None,
    True,
    -1,
    0,
    1,
    2,
    10**30,
    1.5,
    "",
    "x",
    "0",
    "-1",
    "1/0",
    "1p99999999999",
    "3p-1",
    [],
    [[]],
    {},
]


@pytest.fixture
def costs(cli):
    Path("costs.yaml").write_text(COSTS)


@pytest.mark.parametrize(
    ("model", "options", "verdict", "method"),
    [
        ("loop.yaml", "", "consistent", "solution"),
        ("doubling.yaml", "", "divergent", "growth"),
        ("loop.yaml --set p=-1", "", "divergent", "series"),
        ("costs.yaml", "--digits 50", "inconsistent", "enclosure"),
        ("costs.yaml", "--tolerance 1e-6", "consistent", "enclosure"),
        ("never-halts.yaml", "--digits 30", "inconsistent", "polynomial"),
    ],
)
def test_verify_repeats_the_claim(cli, costs, model, options, verdict, method):
    found = cli(f"consistency {model} {options} --certificate c.json --json").json
    outcome = cli(f"verify {model} c.json {options} --json")
    assert (outcome.status, outcome.json["valid"], outcome.json["claim"]) == (0, True, verdict)
    assert (found["verdict"], found["method"]) == (verdict, method)
    assert all(outcome.json[name] == found[name] for name in ("lower", "upper", "exact", "method"))


@pytest.mark.parametrize("other", ["loop.yaml --set p=1/2+10^-40", "doubling.yaml", "halts.yaml"])
def test_a_certificate_holds_for_no_other_model(cli, other):
    cli("consistency loop.yaml --certificate c.json")
    outcome = cli(f"verify {other} c.json --json")
    assert (outcome.status, outcome.json["valid"]) == (1, False)


def test_the_digest_ignores_names_and_spelling():
    spelt = "kind: wfa\nname: x\ninitial: {t: 1.0}\narcs: [[t, a, t, 2^-1], [t, b, t, 0.10]]\nfinal: {t: 1}"
    plain = "kind: wfa\ninitial: {s: 1}\narcs: [[s, a, s, 0.5], [s, b, s, 1/10]]\nfinal: {s: 1}"
    digests = [
        digest(loads(text).core.spec)
        for text in (spelt, plain, plain.replace("1/10", "0.1000000000000000001"))
    ]
    assert digests[0] == digests[1] != digests[2]


def test_a_damaged_file_never_passes_with_another_claim(cli, costs):
    for model in ("loop.yaml --set q=1/4", "costs.yaml", "doubling.yaml"):
        truth = cli(f"consistency {model} --certificate c.json --json").json
        good = json.loads(Path("c.json").read_text())
        damaged = [good | {key: junk} for key in good if key != "tolerance" for junk in JUNK[::5]]
        damaged += [good | {"data": good["data"] | {key: junk}} for key in good["data"] for junk in JUNK[::2]]
        for document in [*damaged, good | {"verdict": "consistent"}]:
            Path("c.json").write_text(json.dumps(document))
            outcome = cli(f"verify {model} c.json --json")
            assert (
                outcome.json["claim"] == truth["verdict"] if outcome.status == 0 else outcome.status in (1, 2)
            )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n\n oops", "c.json:3: "),
        ("[]", "not a certificate"),
        ("[" * 100_000, "nested"),
        ('{"kind": "rnnwa-certificate", "format": 2}', "format 1"),
    ],
    ids=["syntax", "list", "deep", "newer"],
)
def test_what_is_no_certificate_is_bad_input(cli, text, message):
    Path("c.json").write_text(text)
    outcome = cli("verify loop.yaml c.json")
    assert outcome.status == 2
    assert message in outcome.err


def mutated(rng, data):
    data = {name: list(value) if isinstance(value, list) else value for name, value in data.items()}
    for vector in (value for value in data.values() if isinstance(value, list) and rng.random() < 0.5):
        place = rng.randrange(len(vector))
        change = rng.choice(
            [[], [vector[place]] * 2, [rng.choice(vector)], [rng.choice(JUNK)], [f"-{vector[place]}"]]
        )
        vector[place : place + 1] = change
    return data


def test_no_certificate_proves_anything_false():
    """Every checker is given the certificates of other models, whole and mutated, without the digest."""
    rng, accepted = random.Random(0), Counter()
    documents = [random_automaton(rng, 2, "a", signed=n % 3 == 1, costs=n % 3 == 2) for n in range(36)]
    models = list(map(model_from, documents))
    results = [mass.consistency(model, Budget(), 30) for model in models]
    for document, model, truth in zip(documents, models, results, strict=True):
        assert_true_of(document, truth)
        for result in results:
            for data in (result.certificate.data, mutated(rng, result.certificate.data)):
                try:
                    claim = check(model.spec, Certificate(result.method, data))
                except InvalidCertificateError:
                    continue
                accepted[claim.verdict] += 1
                assert claim.verdict in (truth.verdict, "unknown")
                if "divergent" in (claim.verdict, truth.verdict):
                    assert claim.verdict == truth.verdict
                else:
                    assert claim.lower <= truth.upper and truth.lower <= claim.upper
        assert check(model.spec, truth.certificate).verdict == truth.verdict != "unknown"
    assert min(accepted["inconsistent"], accepted["divergent"]) > 5


def test_the_blind_solution_of_a_growing_loop_is_refused(cli):
    model = load("loop.yaml", {"p": 2, "q": 1}).core
    for data in ({"masses": ["-1", "-1", "1"]}, {"masses": ["-1", "-1", "1"], "absolute": ["1", "1", "1"]}):
        with pytest.raises(InvalidCertificateError):
            check(model.spec, Certificate("solution", data))


def test_the_api(cli):
    model = load("loop.yaml", {"q": "0.4999999"})
    assert consistency(model).verdict == "inconsistent"
    assert consistency(model, tolerance=1e-6, certificate="c.json").verdict == "consistent"
    assert verify(model, "c.json", tolerance=1e-6).claim.exact == "4999999/5000000"
    assert not verify(load("loop.yaml"), "c.json")
    assert consistency(load("loop.yaml", {"p": "0.6", "q": "0.4"}), decoder="greedy").exact == "0"


@pytest.mark.parametrize(("granted", "valid"), [(None, False), ("0.89", False), ("0.9", True), ("1", True)])
def test_the_caller_grants_the_tolerance(cli, granted, valid):
    cli("consistency loop.yaml --set q=1/10 --tolerance 0.9 --certificate c.json")
    outcome = cli("verify loop.yaml c.json --set q=1/10 --json" + f" --tolerance {granted}" * bool(granted))
    assert (outcome.status, outcome.json["valid"]) == (int(not valid), valid)
    assert outcome.json["exact"] == "1/5" if valid else "--tolerance 0.9" in outcome.json["reason"]
    assert bool(verify(load("loop.yaml", {"q": "1/10"}), "c.json", tolerance=granted)) is valid


@pytest.mark.parametrize(("q", "verdict"), [("1/2", "consistent"), ("1/10", "inconsistent")])
def test_a_verdict_that_holds_without_its_tolerance_needs_no_grant(cli, q, verdict):
    cli(f"consistency loop.yaml --set q={q} --tolerance 0.01 --certificate c.json")
    assert verify(load("loop.yaml", {"q": q}), "c.json").claim.verdict == verdict


def test_the_caller_chooses_the_digits(cli):
    cli("consistency loop.yaml --set p=1/7 --digits 5000 --certificate c.json")
    model = load("loop.yaml", {"p": "1/7"})
    bounds = [verify(model, "c.json", digits=digits).claim.lower for digits in (None, 300)]
    assert [len(bound.as_tuple().digits) for bound in bounds] == [100, 300]


def altered(method, **data):
    """The path of a stored certificate's model, after the certificate is copied with other data to c.json."""
    stored = Path(__file__).with_name("format1") / f"{method}.json"
    document = json.loads(stored.read_text())
    Path("c.json").write_text(json.dumps(document | {"data": document["data"] | data}))
    return stored.with_suffix(".yaml")


def test_a_long_check_ends_at_the_time_limit_with_no_answer(cli):
    spec = altered("box", delay=10**6)
    outcome = cli(f"verify {spec} c.json --timeout 0.05 --json")
    assert (outcome.status, outcome.json["valid"]) == (3, None)
    with pytest.raises(TypeError, match="ran out of time"):
        bool(verify(load(spec), "c.json", timeout=0.05))


@pytest.mark.parametrize(
    ("method", "data"), [("polynomial", {"loop": [[0, 10**8]]}), ("orbit", {"unsettled": [[0]] * 20_000})]
)
def test_a_small_certificate_cannot_ask_for_vast_memory(cli, method, data):
    assert "more numbers than the limit" in verify(load(altered(method, **data)), "c.json").problem


def test_a_verdict_has_the_right_truth_value_or_none(cli):
    truths = [bool(consistency(load("loop.yaml", {"p": p}))) for p in ("1/2", "1/3", "2")]
    assert truths == [True, False, False]
    unknown = consistency(load("never-halts.yaml"), timeout=0)
    network = load("geometric.yaml")
    for result in (unknown, equivalent(network, network, timeout=0.01)):
        with pytest.raises(TypeError, match="unknown"):
            bool(result)
