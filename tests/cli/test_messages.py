"""Mistakes on the command line are refused before any work, with a way to mend them."""

from decimal import Decimal
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("eval specs/geometric.yaml a", "`rnnwa example geometric` prints"),
        ("equiv loop.yaml mixture", "`rnnwa example mixture` prints"),
        ("show model.pt", "`rnnwa import torch`"),
        ("best-string lm.arpa", "`rnnwa import arpa`"),
        ("consistency loop.yaml --set p=x", "--set 'p=x'"),
        ("net predict - -", "cannot both"),
        ("train - --from -", "cannot both"),
        ("import torch - --vocab - --end x", "cannot both"),
        ("train lm.arpa --set p=1", "--from"),
        ("example -o out.yaml", "name it"),
        ("import arpa absent.arpa -o no/lm.yaml", "no/lm.yaml: cannot write"),
        ("consistency absent.yaml --plot mass.gif", "mass.gif"),
    ],
)
def test_errors_say_how_to_go_on(line, words, cli):
    Path("model.pt").write_bytes(b"PK\x03\x04\xff\xfe")
    Path("lm.arpa").write_text("\\data\\\nngram 1=3\n\n\\1-grams:\n")
    outcome = cli(line)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err


@pytest.mark.parametrize("seconds", ["nan", "-1"])
@pytest.mark.parametrize(
    "line",
    [
        "best-string loop.yaml --timeout",
        "consistency loop.yaml --timeout",
        "equiv loop.yaml loop.yaml --timeout",
        "distance loop.yaml loop.yaml --timeout",
        "minimize loop.yaml --timeout",
        "normalize loop.yaml --timeout",
        "simulate busy-beaver.yaml --timeout",
        "train loop.yaml --verdict-timeout",
    ],
)
def test_a_time_limit_is_a_number_of_seconds(line, seconds, cli):
    outcome = cli(f"{line} {seconds}")
    assert outcome.status == 2
    assert "number of seconds" in outcome.err


def test_verify_shows_the_tolerance_that_a_claim_rests_on(cli):
    cli("consistency loop.yaml --set q=0.1 --tolerance 0.9 --certificate proof.json")
    fields = cli("verify loop.yaml proof.json --set q=0.1 --tolerance 0.9 --json").json
    assert (fields["valid"], fields["claim"], fields["tolerance"]) == (True, "consistent", Decimal("0.9"))
