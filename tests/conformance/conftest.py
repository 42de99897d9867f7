import mpmath
import pytest
from conformance.cases import DIGITS


@pytest.fixture(autouse=True)
def precise_oracles():
    with mpmath.workdps(DIGITS):
        yield


def pytest_collection_modifyitems(items):
    for item in items:
        if "test_algorithms.py" in item.nodeid and item.name.endswith("toy]"):
            item.add_marker(pytest.mark.xfail(reason="the algorithm does not use the protocol yet"))
