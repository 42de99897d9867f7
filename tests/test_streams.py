"""Streams of specs, and the ordered map that answers them."""

import gzip
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice

import pytest
import yaml

import rnnwa
from rnnwa import files, supervision
from rnnwa.api.boundary import within
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.parallel import ordered_map
from rnnwa.spec import writing
from rnnwa.spec.kinds import model_of

forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def coin(name, heads):
    title = f"name: {name}\n" if name else ""
    return (
        f"kind: wfa\n{title}initial: {{0: 1}}\narcs: [[0, h, 1, {heads}], [0, t, 1, 1/2]]\nfinal: {{1: 1}}\n"
    )


STREAM = "---\n".join([coin("fair", "1/2"), coin("", "1/4"), coin("'007'", "3/4")])


@pytest.mark.parametrize("seed", range(40))
def test_documents_are_parted_as_yaml_parts_them_wherever_the_blocks_end(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    bodies = ["a: 1\n", "b: |\n  ---\n  ...\n", "c: '--- x'\n---d: 2\n...e: 3\n", "# only a comment\n", ""]
    joints = ["---\n", "--- # next\n", "...\n---\n", "...\n%YAML 1.1\n---\n", "--- {f: 1}\n---\n"]
    text = "z: 0\n" + "".join(rng.choice(joints) + rng.choice(bodies) for _ in range(6))
    text = (text + rng.choice(["", "...", "...\n", "---", "---\ny: 1"])).replace(
        "\n", rng.choice(["\n", "\r\n"])
    )
    (tmp_path / "s.yaml").write_bytes(text.encode())
    monkeypatch.setattr(files, "_BLOCK_BYTES", rng.choice([1, 2, 3, 5, 7, 1000]))
    documents = list(rnnwa.read_documents(tmp_path / "s.yaml"))
    assert [yaml.safe_load(each.text) for each in documents] == list(filter(None, yaml.safe_load_all(text)))
    lines = text.splitlines()
    for document in documents:
        last = document.text.rstrip("\n").split("\n")
        assert lines[document.location.line + len(last) - 2] == last[-1]


@pytest.mark.parametrize("jobs", [1, 3])
def test_each_document_is_answered_in_order_under_its_name(cli, jobs):
    outcome = cli(f"best-string --jobs {jobs} --check", STREAM)
    assert (outcome.status, outcome.out) == (0, "fair\th\t0.5\n2\tt\t0.5\n007\th\t0.75\n")
    assert [line["name"] for line in cli("best-string --json", STREAM).lines] == ["fair", "2", "007"]
    assert cli("best-string --threshold 0.6 --check", STREAM).status == 1


def test_one_document_has_no_name_column(cli):
    assert cli("best-string", f"---\n{coin('fair', '1/4')}...\n").out == "t\t0.5\n"
    assert cli("best-string --json", coin("fair", "1/4")).json["name"] == "fair"


def test_a_bad_document_is_located_and_the_rest_are_answered(cli):
    outcome = cli(
        "best-string", "---\n".join([coin("a", "1"), coin("b", "[oops"), coin("c", "x"), coin("d", "1")])
    )
    assert (outcome.status, outcome.out) == (2, "a\th\t1\nd\th\t1\n")
    first, second = outcome.err.splitlines()
    assert first.startswith("b: <stdin>:1") and second.startswith("c: <stdin>:16: ")


@pytest.mark.parametrize(
    "command",
    [
        "best-string --top 0",
        "best-string --min-len 3 --max-len 2",
        "best-string --scale 2",
        "best-string --match '(?a)(?u)h'",
        r"best-string --match '(h)\1' --jobs 1",
        "mass --match '('",
        "mass --match '(?t)h'",
        "mass --samples -1",
        "consistency --decoder best",
        "consistency --tolerance -1",
    ],
)
def test_a_bad_option_is_reported_once(cli, command):
    outcome, alone = cli(command, STREAM), cli(command, coin("", "1"))
    assert (outcome.status, outcome.out, outcome.err) == (2, "", alone.err)


def test_an_option_that_suits_some_documents_is_tried_on_each(cli):
    outcome = cli("best-string --prefix h", coin("other", "1").replace(" h,", " x,") + "---\n" + STREAM)
    assert (outcome.status, len(outcome.err.splitlines()), len(outcome.out.splitlines())) == (2, 1, 3)


def test_a_command_for_one_spec_refuses_several(cli):
    outcome = cli("eval - h", STREAM)
    assert outcome.status == 2 and ":7: a second YAML document" in outcome.err


@pytest.mark.parametrize("name", ["all.yaml", "all.yaml.gz"])
def test_a_saved_stream_carries_its_arrays(name, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "INLINE_SCALARS", 0)
    names = ["a: b", "---", "x\n...\ny", "1"]
    spec = rnnwa.loads(coin("", "1/4")).core.spec
    rnnwa.save_all((rnnwa.Model(model_of(replace(spec, name=name))) for name in names), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert [model.weight("h") for model in rnnwa.load_all(tmp_path / name)] == [0.25] * 4
    answers = rnnwa.map_specs(rnnwa.best_strings, tmp_path / name, jobs=2)
    assert [(answer.name, answer.result.results[0].string) for answer in answers] == [(n, "t") for n in names]


def test_a_failure_halfway_leaves_the_old_file(tmp_path):
    def models():
        yield from [rnnwa.loads(coin("a", "1"))] * 3
        raise InputError("the fourth is bad")

    (tmp_path / "s.yaml").write_text("old")
    with pytest.raises(InputError, match="fourth"):
        rnnwa.save_all(models(), tmp_path / "s.yaml")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_damage_to_the_file_is_raised_after_the_answers_before_it(tmp_path):
    (tmp_path / "s.gz").write_bytes(gzip.compress((STREAM + "#" * 2**20).encode()) + b"damage")
    answers = rnnwa.map_specs(rnnwa.best_strings, tmp_path / "s.gz", jobs=2)
    assert [answer.name for answer in islice(answers, 2)] == ["fair", "2"]
    with pytest.raises(InputError, match="cannot read"):
        next(answers)


def children():
    with open(f"/proc/self/task/{os.getpid()}/children") as listing:  # noqa: PTH123
        return set(listing.read().split())


@forks
def test_an_endless_stream_is_mapped_in_order_and_leaves_no_worker():
    def job(number, _):
        time.sleep(0.02 * (number % 5 == 0))
        return number**2, os.getpid()

    before, results = children(), ordered_map(job, ((n, n) for n in count()), 3, 30, Budget())
    first = list(islice(results, 20))
    results.close()
    assert [(label, square) for label, (square, _) in first] == [(n, n * n) for n in range(20)]
    assert 1 < len({process for _, (_, process) in first} - {os.getpid()}) <= 3
    assert children() == before


@forks
def test_an_item_that_is_stuck_or_dies_spoils_no_other(monkeypatch):
    monkeypatch.setattr(supervision, "GRACE_SECONDS", 0.3)

    def job(fate, start):
        def work(budget):
            budget.publish("partial")
            while fate == "stuck":
                time.sleep(1)
            return os._exit(7) if fate == "dies" else "whole"

        return within(start(), work, "nothing")

    fates = ["stuck", "fine", "dies", "fine", "stuck", "fine"]
    outcomes = [str(outcome) for _, outcome in ordered_map(job, enumerate(fates), 2, 0.3, Budget())]
    assert outcomes[:2] + outcomes[3:] == ["partial", "whole", "whole", "partial", "whole"]
    assert "exit status 7" in outcomes[2]


def test_without_forks_the_map_runs_here(monkeypatch):
    monkeypatch.setattr(supervision, "_forks_allowed", True)
    supervision.forbid_forks()
    results = ordered_map(lambda n, _: (n, os.getpid()), enumerate("ab"), 2, 30, Budget())
    assert list(results) == [(0, ("a", os.getpid())), (1, ("b", os.getpid()))]


@forks
def test_a_document_is_answered_while_the_pipe_is_open_and_ctrl_c_ends_the_wait():
    command = [sys.executable, "-c", "from rnnwa.cli.app import main; main()", "best-string", "--json"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            process.stdin.write(coin("first", "1") + "...\n")
            process.stdin.flush()
            assert process.stdout.readline().startswith('{"name": "first", "status": "proved"')
            os.killpg(process.pid, signal.SIGINT)
            assert (process.wait(30), process.stderr.read()) == (130, "")
            with pytest.raises(ProcessLookupError):
                os.killpg(process.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
