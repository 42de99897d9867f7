"""What the checkers accept of random networks is held against runs that share no code with them.

Each proof is also tried on changed copies of its network, where it may well be false.
"""

import copy
import json
import random
from collections import Counter
from fractions import Fraction
from itertools import cycle, islice

import mpmath
from oracles import all_strings, model_from, network_step, softmax
from small_networks import claim_of, proof, tiny_network

STEPS = 90
VERDICTS = ["consistent", "inconsistent"]
PROOFS_OF_CONSISTENCY = ["box", "quadratic", "gated-quadratic", "itinerary", "orbit", "polynomial"]
TURNS = {"box": 4, "quadratic": 1000, "itinerary": 50, "orbit": 400, "polynomial": 50, "leaks": 1000}
"""The turns that each finder gets. On networks this small, a finder that needs more seldom succeeds."""


def in_floats(document):
    return json.loads(json.dumps(document, default=float))


def run(document, word, length):
    """The logits before each of `length` symbols, with that symbol. After the word it is the likeliest."""
    word, memories, symbol = iter(word), None, "$"
    for _ in range(length):
        memories, logits = network_step(document, memories, symbol)
        symbol = next(word, None) or max(document["alphabet"], key=logits.get)
        yield logits, symbol


def escapes(steps):
    """Whether stopping falls ever further behind in the last steps of a run."""
    leads = [max(logits.values()) - logits["$"] for logits, _ in steps][-STEPS:]
    return min(leads[-STEPS // 3 :]) > max(1.2 * min(leads[-2 * STEPS // 3 :]), 1)


def assert_no_run_escapes(document):
    for prefix in [*all_strings(document["alphabet"], 1), *(symbol * 12 for symbol in document["alphabet"])]:
        assert not escapes(run(document, prefix, len(prefix) + STEPS)), (document, prefix)


def assert_the_leak_is_real(document, claim, rng):
    prefix, loop = claim.details["prefix"], claim.details.get("loop")
    rest = islice(cycle(loop), STEPS) if loop else rng.choices(document["alphabet"], k=STEPS)
    steps = list(run(document, [*prefix, *rest], len(prefix) + STEPS))
    assert escapes(steps), document
    # After the prefix of a ray any symbol will do.
    chosen = len(steps) if loop else len(prefix)
    leak = mpmath.fprod(softmax(logits)[symbol] for logits, symbol in steps[:chosen])
    leak *= mpmath.fprod(1 - softmax(logits)["$"] for logits, _ in steps[chosen:])
    assert mpmath.mpf(str(claim.details["leak_at_least"])) <= leak * (1 + 1e-6), document
    if len(document["alphabet"]) == 1:
        assert 1 - leak <= float(claim.upper) + 1e-9, document
        assert float(claim.lower) <= 1 - leak + 1e-3, document


def certificates_of(model):
    """Each finder's certificate. The slow search for leaks is left out if consistency is already proved."""
    found = []
    for finder, turns in TURNS.items():
        if finder != "leaks" or all(claim.verdict != "consistent" for _, claim in found):
            found += filter(None, [proof(model, finder, turns)])
    return [certificate for certificate, _ in found]


def excitable(document, rng):
    """The network with a top layer whose neurons drive each other up, which often makes it leak."""
    top = document["layers"][-1]
    top["weights"] = [[abs(weight) for weight in row] for row in top["weights"]]
    top["bias"] = [abs(bias) + rng.randint(0, 2) for bias in top["bias"]]
    top["weights"][0][0] = rng.choice([1, 1, 2])
    rows = document["prediction"]
    rows["a"] = [stop + rng.choice([-1, 1, 1, 2]) for stop in rows["$"]]
    return document


def changed_copies(document, rng):
    """With one weight moved, with the top layer slower or faster, and with stopping's lead reversed."""
    moved, slower, faster, reversed_ = copies = [copy.deepcopy(document) for _ in range(4)]
    top = moved["layers"][-1]
    row = rng.choice([*top["weights"], top["bias"], *moved["prediction"].values()])
    row[rng.randrange(len(row))] += rng.choice([-2, -1, 1, 2])
    for top, factor in [(slower["layers"][-1], Fraction(1, 3)), (faster["layers"][-1], 3)]:
        top["weights"] = [[weight * factor for weight in row] for row in top["weights"]]
    reversed_["prediction"] = {name: [-x for x in row] for name, row in document["prediction"].items()}
    return copies


def test_accepted_claims_agree_with_plain_runs():
    seen = Counter()

    def judge(document, certificates, origin, rng):
        model, floats = model_from(document), in_floats(document)
        claims = [(certificate, claim_of(model, certificate)) for certificate in certificates]
        seen.update((origin, claim.verdict if claim else "rejected") for _, claim in claims)
        seen.update((certificate.method, claim.verdict) for certificate, claim in claims if claim)
        accepted = [claim for _, claim in claims if claim]
        assert len({claim.verdict for claim in accepted}) <= 1, document
        if accepted and accepted[0].verdict == "consistent":
            assert_no_run_escapes(floats)
        else:
            for claim in accepted:
                assert_the_leak_is_real(floats, claim, rng)

    for seed in range(24):
        rng = random.Random(seed)
        document = excitable(tiny_network(rng), rng) if seed % 4 else tiny_network(rng)
        certificates = certificates_of(model_from(document))
        judge(document, certificates, "found", rng)
        for other in changed_copies(document, rng):
            judge(other, certificates, "borrowed", rng)
    assert min(seen[origin, verdict] for origin in ("found", "borrowed") for verdict in VERDICTS) >= 10, seen
    assert seen["borrowed", "rejected"] >= 20, seen
    assert all(seen[method, "consistent"] >= 3 for method in PROOFS_OF_CONSISTENCY), seen
    assert all(seen[method, "inconsistent"] >= 10 for method in ("polynomial", "ray")), seen
