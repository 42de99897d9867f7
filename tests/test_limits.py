"""The manual's table of limits says what the code does."""

import re
from pathlib import Path

from rnnwa import limits

ROOT = Path(__file__).parent.parent
LIMITS = {name: value for name, value in vars(limits).items() if name.isupper()}


def test_the_table_has_every_limit_with_its_value():
    page = (ROOT / "docs" / "formats.md").read_text("utf-8")
    rows = re.findall(r"^\|.*\| (\d[\d,]*)[^|]*\| `([A-Z_]+)` \|$", page, re.MULTILINE)
    assert {name: int(value.replace(",", "")) for value, name in rows} == LIMITS


def test_every_limit_is_applied():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "rnnwa").rglob("*.py"))
    assert set(re.findall(r"\blimits\.([A-Z_]+)", source)) == set(LIMITS)
