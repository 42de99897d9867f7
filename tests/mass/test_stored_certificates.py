"""Certificates of format 1, as they were first written, hold in every later release."""

import json
from pathlib import Path

import pytest

import rnnwa
from rnnwa.check.networks import CHECKERS

STORED = sorted(Path(__file__).with_name("format1").glob("*.json"))


@pytest.mark.parametrize("certificate", STORED, ids=lambda path: path.stem)
def test_a_stored_certificate_still_holds(certificate):
    assert json.loads(certificate.read_text())["method"] == certificate.stem
    assert rnnwa.verify(rnnwa.load(certificate.with_suffix(".yaml")), certificate).valid


def test_every_method_has_one():
    assert {path.stem for path in STORED} == {*CHECKERS, "solution", "enclosure", "growth", "series"}
