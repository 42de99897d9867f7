import shutil
import subprocess
from xml.etree import ElementTree

import pytest

AWKWARD = r"""
kind: wfa
initial: {'"s"': 1}
arcs: [['"s"', '\N', '<t>', 1/3], ['"s"', '&lt;', '<t>', 0.5], ['<t>', '', '"s"', 1/9]]
final: {'<t>': 2}
"""


def test_an_automaton(cli):
    assert cli("export dot", AWKWARD).out.splitlines()[3:] == [
        r'  0 [label="\"s\""];',
        r'  1 [label="<t> / 2", shape=doublecircle];',
        r"  start0 [shape=point];",
        r'  start0 -> 0 [label="1"];',
        r'  0 -> 1 [label="\\N / 1/3\n&amp;lt; / 0.5"];',
        r'  1 -> 0 [label="ε / 1/9", style=dashed];',
        "}",
    ]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_the_users_text(cli):
    source = cli("export dot", AWKWARD).out.encode()
    picture = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout
    assert {'"s"', r"\N / 1/3", "&lt; / 0.5"} <= set(ElementTree.fromstring(picture).itertext())


def test_a_network_has_an_edge_for_each_weight(cli):
    spec = """{kind: rnn, alphabet: [a], neurons: [x, y], weights: [[0, 2], [0, 0]], bias: [0, 1/2],
               input: {$: [3, 0], a: [0, 0]}, prediction: {$: [0, 0], a: [0, -1]}}"""
    lines = cli("export dot", spec).out.splitlines()
    assert r'  n1 [label="y\nbias 1/2"];' in lines
    edges = ['  in1 -> n0 [label="3"];', '  n1 -> n0 [label="2"];', '  n1 -> out0 [label="-1"];']
    assert [line for line in lines if "->" in line] == edges
