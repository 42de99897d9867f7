"""The search and the weights of CTC matrices, against the sum over all alignments."""

import math
import re
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import groupby, pairwise, product

import numpy as np
import pytest

import rnnwa
from rnnwa.budget import Budget
from rnnwa.ctc.backward import completions
from rnnwa.ctc.sweep import Sweep

TOKENS = "_ab "


def transcripts(rows, width=None):
    """Every string's weight, by following all alignments. With a width, it is a prefix beam search."""
    masses = {("", "_"): 1}
    for row in rows:
        masses, before = defaultdict(int), masses
        for (text, last), mass in before.items():
            for token, share in zip(TOKENS, row, strict=False):
                masses[text + token * (token not in ("_", last)), token] += mass * share
        totals = defaultdict(int)
        for (text, _), mass in masses.items():
            totals[text] += mass
        if width:
            kept = set(sorted(totals, key=totals.get)[-width:])
            masses = {key: mass for key, mass in masses.items() if key[0] in kept}
    return {text: mass for text, mass in totals.items() if mass}


def softmax(logits):
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def model_of(array):
    return rnnwa.from_ctc(array, TOKENS[: array.shape[1]], blank="_")


def random_logits(seed, frames=7):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(rng.integers(2, frames + 1), 4)) * rng.choice([0.5, 2, 8, 60])
    logits[:, 1:][rng.random((len(logits), 3)) < 0.1] = -np.inf
    return logits


def assert_best(result, weights, top):
    order = sorted(weights, key=lambda text: (-weights[text], len(text), list(map(TOKENS.index, text))))[:top]
    assert (result.status, [found.string for found in result.results]) == ("proved", order)
    assert [float(found.weight) for found in result.results] == pytest.approx(
        [float(weights[text]) for text in order], rel=1e-11, abs=0
    )


def softened(seed):
    """A matrix in which no two strings are too close for the oracle's doubles."""
    logits = random_logits(seed)
    return logits / max(1, np.abs(logits[logits > -np.inf]).max() / 8)


@pytest.mark.parametrize("seed", range(40))
def test_best_strings_of_exact_probabilities(seed):
    rows, top = softmax(random_logits(seed, 6)), [1, 1, 3, 40][seed % 4]
    weights = transcripts([list(map(Fraction, row)) for row in rows.tolist()])
    assert_best(model_of(rows).best_strings(top), weights, top)


@pytest.mark.parametrize("seed", range(30))
def test_best_strings_in_a_scope_and_a_pattern(seed):
    logits, top = softened(seed), 1 + seed % 3
    pattern = [".*", "a.*b", "(ab| )*", "[ab]*"][seed % 4]
    prefix, least, most = [("", 0, 99), ("b", 0, 99), ("", 3, 99), ("a", 2, 3), ("", 0, 1)][seed % 5]
    weights = {
        text: weight
        for text, weight in transcripts(softmax(logits)).items()
        if re.fullmatch(pattern, text) and text.startswith(prefix) and least <= len(text) <= most
    }
    match = None if pattern == ".*" else pattern
    result = model_of(logits).best_strings(top, prefix=prefix, min_len=least, max_len=most, match=match)
    assert_best(result, weights, top)


@pytest.mark.parametrize("seed", range(12))
def test_best_strings_times_a_word_model(seed):
    shares, (scale, bonus) = {"a": 0.2, "ab": 0.3, "bb": 0.1}, [(1, 0), (0.5, 2), (2, -1)][seed % 3]
    arcs = [[0, word, 0, share] for word, share in shares.items()]
    words = rnnwa.loads(f"kind: wfa\ninitial: {{0: 1}}\narcs: {arcs}\nfinal: {{0: 0.4}}\n")
    logits, match = softened(seed), "a.*" if seed % 4 == 0 else None
    weights = {
        text: weight
        * (0.4 * math.prod(map(shares.get, text.split()))) ** scale
        * math.exp(bonus * len(text.split()))
        for text, weight in transcripts(softmax(logits)).items()
        if set(text.split()) <= set(shares) and re.fullmatch(match or ".*", text)
    }
    assert_best(
        model_of(logits).best_strings(3, times=words, match=match, scale=scale, bonus=bonus), weights, 3
    )


@pytest.mark.parametrize("seed", range(24))
def test_best_strings_times_a_model_with_failure_arcs(seed, tmp_path):
    rng, words = np.random.default_rng(seed), ["a", "aa", "ab", "b", "bab", "c", "</s>"]
    unigrams, backoffs = (
        dict(zip(["<s>", *words], rng.uniform(-2, 0, 8).round(2), strict=True)) for _ in "ub"
    )
    pairs = [(v, w) for v in ["<s>", *words[:-1]] for w in words if rng.random() < 0.4]
    bigrams = dict(zip(pairs, rng.uniform(-3, 0, len(pairs)).round(2), strict=True))
    unigrams["<unk>"], backoffs["<unk>"], backoffs["</s>"] = -2, 0, 0
    lines = ["\\data\\", f"ngram 1={len(unigrams)}", f"ngram 2={len(bigrams)}", "\\1-grams:"]
    lines += [f"{log} {word} {backoffs[word]}" for word, log in unigrams.items()]
    lines += ["\\2-grams:", *(f"{log} {v} {w}" for (v, w), log in bigrams.items()), "\\end\\\n"]
    (tmp_path / "m.arpa").write_text("\n".join(lines))
    logits, unknown, weights = softened(seed), "<unk>" if seed % 4 == 0 else None, {}
    for text, weight in transcripts(softmax(logits)).items():
        read = ["<s>", *(word if word in words else unknown for word in text.split()), "</s>"]
        if None not in read:
            log = sum(bigrams.get((v, w), backoffs[v] + unigrams[w]) for v, w in pairwise(read))
            weights[text] = weight * 10 ** (log / 2) * math.exp(len(text.split()))
    if seed % 8 in (3, 4):  # a word that holds a longer token leaves only the separate bounds
        (tmp_path / "m.arpa").write_text((tmp_path / "m.arpa").read_text().replace("c", "a[x]"))
    times, top = rnnwa.import_arpa(tmp_path / "m.arpa"), [1, 4, 30][seed % 3]
    model = rnnwa.from_ctc(
        np.pad(logits, [(0, 0), (0, 1)], constant_values=-np.inf), [*TOKENS, "[x]"], blank=0
    )
    result = model.best_strings(top, times=times, scale=0.5, bonus=1, unknown=unknown)
    assert_best(result, weights, top)


@pytest.mark.parametrize("seed", range(60))
def test_a_sweep_bounds_all_other_strings_whatever_its_floor_and_caps(seed):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(11, 3)) * rng.choice([1, 3])
    weights, frames = transcripts(softmax(logits)), model_of(logits).core.frames
    best, top = math.log(max(weights.values())), 1 + seed % 3
    with np.errstate(all="ignore"):
        table = completions(frames, Budget())
        first = Sweep(table, top, 1e-6, 2**20, Budget()).run(-np.inf, rng.uniform(0.2, 3))
        table = completions(frames, Budget(), first.reached, best - rng.choice([0, 0.3]))
        second = Sweep(table, top, 1e-6, 2**20, Budget()).run(best - rng.uniform(0, 2))
    for outcome in (first, second):
        found = {"".join("ab"[symbol] for symbol in string) for string in outcome.strings}
        assert max(weight for text, weight in weights.items() if text not in found) <= math.exp(
            outcome.unseen
        )


@pytest.mark.parametrize("seed", range(5))
def test_best_alignments(seed):
    logits, weights = softened(seed)[:5], defaultdict(int)
    rows = softmax(logits)
    for columns in product(range(4), repeat=len(rows)):
        text = "".join(TOKENS[column] for column, _ in groupby(columns) if column)
        weights[text] = max(weights[text], rows[np.arange(len(rows)), columns].prod())
    assert_best(model_of(logits if seed % 2 else rows).best_strings(3, best_path=True), weights, 3)


@pytest.mark.parametrize("seed", range(9))
def test_the_mass_and_samples_of_a_pattern(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr("rnnwa.ctc.matches._BALL_CELLS", 0)
    logits, pattern = (
        np.random.default_rng(seed).normal(size=(6, 4)) * 2,
        [".*aa.*", "b?a b", "(ab)*"][seed % 3],
    )
    model, draws = model_of(softmax(logits) if seed % 4 == 0 else logits), 3000
    weights = {text: w for text, w in transcripts(softmax(logits)).items() if re.fullmatch(pattern, text)}
    mass, total = rnnwa.mass(model, match=pattern), sum(weights.values())
    assert [float(mass.lower), float(mass.upper)] == pytest.approx([total, total], rel=1e-10, abs=0)
    short = sum(weight for text, weight in weights.items() if text.startswith("a") and len(text) <= 3)
    mass = rnnwa.mass(model, match=pattern, prefix="a", max_len=3)
    assert [float(mass.lower), float(mass.upper)] == pytest.approx([short, short], rel=1e-10, abs=0)
    counts = Counter(sample.string for sample in rnnwa.sample(model, draws, match=pattern, seed=seed))
    assert set(counts) <= set(weights)
    for text, weight in weights.items():
        assert abs(counts[text] - draws * weight / total) <= 5 * math.sqrt(draws * weight / total) + 2


def test_ties_are_in_the_order_of_length_and_alphabet():
    weights = transcripts([[Fraction(1, 3)] * 3] * 4)
    assert_best(model_of(np.zeros((4, 3))).best_strings(8), weights, 8)


def pieces(count):
    """Short utterances, each followed by a certain space, so that the whole is their product."""
    rng = np.random.default_rng(1)
    parts = [softmax(rng.normal(size=(5, 3)) * 2) for _ in range(count)]
    rows = [np.vstack([np.pad(part, [(0, 0), (0, 1)]), [0, 0, 0, 1], [1, 0, 0, 0]]) for part in parts]
    return model_of(np.vstack(rows)), [transcripts(part) for part in parts]


def test_a_long_utterance_is_proved_although_its_bound_is_loose():
    model, parts = pieces(300)
    result, logs = model.best_strings(), sum(math.log(max(part.values())) for part in parts)
    assert completions(model.core.frames, Budget()).unit > logs + 10
    assert result.status == "proved"
    assert result.results[0].string == "".join(max(part, key=part.get) + " " for part in parts)
    assert result.results[0].weight.log == pytest.approx(logs, abs=1e-10)


def test_the_weight_of_a_long_unlikely_string():
    model, parts = pieces(200)
    weight = model.weight("".join(min(part, key=part.get) + " " for part in parts))
    assert weight.log == pytest.approx(sum(math.log(min(part.values())) for part in parts), abs=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_the_band_loses_nothing_of_a_string_in_a_long_flat_matrix(seed):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(1500, 3)) * (1 + seed) + [seed, 0, 0]
    logs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    model = rnnwa.from_ctc(logits, "_ab", blank=0)
    greedy = "".join(("", "a", "b")[token] for token, _ in groupby(logits.argmax(axis=1)))
    for string in (greedy, "ab" * 150):
        tokens = np.array(["_ab".index(token) for token in f"_{'_'.join(string)}_"])
        masses = np.where(np.arange(len(tokens)) == 0, 0.0, -np.inf)
        for row in logs:  # the forward algorithm with no band
            padded = np.append([-np.inf, -np.inf], masses)
            skips = np.where(tokens != np.roll(tokens, 2), padded[:-2], -np.inf)
            masses = np.logaddexp.reduce([masses, padded[1:-1], skips]) + row[tokens]
        assert model.weight(string).log == pytest.approx(np.logaddexp(*masses[-2:]), abs=1e-9)


def test_the_best_alignment_of_a_long_matrix_is_proved_without_branching():
    logits = np.random.default_rng(0).normal(size=(3000, 3))
    best = rnnwa.from_ctc(logits, "_ab", blank=0).best_strings(best_path=True)
    greedy = "".join(("", "a", "b")[token] for token, _ in groupby(logits.argmax(axis=1)))
    assert (best.status, best.results[0].string) == ("proved", greedy) and best.nodes < 10
    expected = (logits.max(axis=1) - np.logaddexp.reduce(logits, axis=1)).sum()
    assert best.results[0].weight.log == pytest.approx(expected, abs=1e-9)


def test_an_alignment_that_starts_far_behind_is_not_lost():
    rows = np.array([[1e-30, 1]] * 40 + [[1, 0]] + [[0, 1]] + [[1, 0]] * 40)
    assert model_of(rows).weight("a").log == pytest.approx(40 * math.log(1e-30), abs=1e-9)


def test_a_flat_matrix_gives_a_true_bound_and_beats_a_beam(monkeypatch):
    monkeypatch.setattr("rnnwa.ctc.bounds._FIRST_ROOM", 10)
    monkeypatch.setattr("rnnwa.ctc.bounds._ROOM", 10)
    logits = np.random.default_rng(0).normal(size=(60, 4)) * 0.3
    model, beam = model_of(logits), transcripts(softmax(logits), 100)
    result = model.best_strings(timeout=1)
    assert result.status == "unproved"
    assert (
        float(model.weight(max(beam, key=beam.get))) <= float(result.results[0].weight) <= result.upper_bound
    )


def test_no_frames_and_no_symbols():
    assert_best(model_of(np.zeros((0, 3))).best_strings(2), {"": 1}, 2)
    assert_best(model_of(np.ones((3, 1))).best_strings(2), {"": 1}, 2)


@pytest.mark.parametrize("seed", range(12))
def test_the_beam_of_compare_moves_through_the_frames(seed):
    logits = np.random.default_rng(seed).normal(size=(8, 4))
    rivals = {rival.method: rival for rival in model_of(logits).best_strings(beam=[1, 3]).rivals}
    for width in (1, 3):
        beam = transcripts(softmax(logits), width)
        assert rivals[f"beam {width}"].string == max(beam, key=beam.get)


@pytest.mark.parametrize("options", [{"match": "a.*"}, {"prefix": "b", "max_len": 2}, {"min_len": 4}])
@pytest.mark.parametrize("fused", [False, True])
def test_a_beam_that_drops_nothing_finds_the_best_string_of_a_product(options, fused):
    words = "{kind: wfa, initial: {s: 1}, arcs: [[s, a, s, 0.1], [s, ba, s, 0.5]], final: {s: 1}}"
    factor = {"times": rnnwa.loads(words), "bonus": 1} if fused else {}
    model = model_of(np.random.default_rng(0).normal(size=(4, 4)))
    best = model.best_strings(beam=[200], **options, **factor)
    assert (best.rivals[1].method, best.rivals[1].missed) == ("beam 200", False)
