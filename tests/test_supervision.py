import ctypes
import os
import signal
import subprocess
import sys

import pytest

from rnnwa import supervision
from rnnwa.budget import Budget
from rnnwa.errors import LimitError, Location
from rnnwa.supervision import supervise

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the work is not forked")


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(supervision, "GRACE_SECONDS", 0.2)


def stuck(*_):
    """A library call that holds the GIL and never looks at signals."""
    while True:
        ctypes.PyDLL(None).pause()


def ended_by_first_report():
    budget = Budget(None, lambda _: budget.interrupt())
    return budget


def test_stuck_work_gives_its_last_published_result_and_leaves_no_process():
    def work(budget):
        budget.publish([])
        budget.finish()
        budget.publish([os.getpid()])
        budget.publish("of another type")
        budget.lasting(1).publish(["of another question"])
        budget.report("stuck")
        stuck()

    (child,) = supervise(work, ended_by_first_report(), [])
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_stuck_work_that_published_nothing_gives_the_fallback():
    assert supervise(stuck, Budget(0), "unknown") == "unknown"
    with pytest.raises(LimitError, match="stopped"):
        supervise(stuck, Budget(0), LimitError("stopped"))


def test_an_interruption_reaches_the_work_and_a_large_result_comes_back():
    def work(budget):
        budget.finish()
        budget.report("begun")
        while not budget.spent:
            pass
        ctypes.PyDLL(None).usleep(400_000)  # longer than the grace
        return "x" * 10**6

    assert supervise(work, ended_by_first_report(), "") == "x" * 10**6


def test_errors_come_back_with_their_place():
    def work(_):
        raise LimitError("too large", Location("m.yaml", 3))

    with pytest.raises(LimitError) as caught:
        supervise(work, Budget(), None)
    assert (str(caught.value), caught.value.location.line) == ("m.yaml:3: too large", 3)


def test_a_child_that_dies_gives_an_error_and_no_result():
    with pytest.raises(MemoryError):
        supervise(lambda _: signal.raise_signal(signal.SIGKILL), Budget(), "unknown")
    with pytest.raises(ChildProcessError, match="exit status 7"):
        supervise(lambda _: os._exit(7), Budget(), "unknown")


def test_a_limit_on_cpu_time_is_not_taken_for_a_lack_of_memory():
    program = """
import resource
from rnnwa.budget import Budget
from rnnwa.supervision import supervise
resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
supervise(lambda _: sum(range(10**12)), Budget(), None)
"""
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert errors.endswith("the system ended the computation at its limit of 1 s of CPU time\n")


def test_the_child_ends_with_its_parent():
    program = """
import time
from rnnwa.budget import Budget
from rnnwa.supervision import supervise
supervise(lambda _: (print("begun", flush=True), time.sleep(60)), Budget(), None)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"begun\n"
        parent.kill()
        parent.communicate(timeout=30)  # the pipe stays open for as long as the child lives
