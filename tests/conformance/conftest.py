import mpmath
import pytest
from conformance.cases import DIGITS


@pytest.fixture(autouse=True)
def precise_oracles():
    with mpmath.workdps(DIGITS):
        yield
