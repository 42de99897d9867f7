"""The rules that hold for the whole public API."""

import ast
import inspect
import re
import typing
from collections.abc import Iterable
from pathlib import Path

import pytest

import rnnwa

ROOT = Path(__file__).parents[2]
PUBLIC = {name: getattr(rnnwa, name) for name in rnnwa.__all__}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
API_CLASSES = [value for value in PUBLIC.values() if inspect.isclass(value) and ".api." in value.__module__]


def classes_in(annotation):
    if isinstance(annotation, list):
        return [found for part in annotation for found in classes_in(part)]
    head = typing.get_origin(annotation) or annotation
    return [head] * inspect.isclass(head) + classes_in(list(typing.get_args(annotation)))


def test_no_public_signature_returns_an_unexported_type():
    methods = [
        member
        for owner in API_CLASSES
        for name, member in vars(owner).items()
        if inspect.isfunction(member) and not name.startswith("_")
    ]
    exported = [value for value in PUBLIC.values() if inspect.isclass(value)]
    returned = {
        found: function.__qualname__
        for function in [*FUNCTIONS.values(), *methods]
        for found in classes_in(typing.get_type_hints(function)["return"])
        if found.__module__.startswith("rnnwa")
    }
    assert rnnwa.BestStrings in returned
    assert {found: name for found, name in returned.items() if found not in exported} == {}


def test_a_function_of_a_model_is_a_method_and_there_are_no_others():
    def takes_a_model(function):
        first = next(iter(inspect.signature(function).parameters), None)
        hint = typing.get_type_hints(function).get(first)
        return rnnwa.Model in classes_in(hint) and typing.get_origin(hint) is not Iterable

    methods = {name: value for name, value in vars(rnnwa.Model).items() if inspect.isfunction(value)}
    public = {name: value for name, value in methods.items() if not name.startswith("_")}
    assert public == {name: function for name, function in FUNCTIONS.items() if takes_a_model(function)}


def test_time_limits_have_one_name():
    assert [
        name for name, value in FUNCTIONS.items() if "budget" in inspect.signature(value).parameters
    ] == []


def test_no_name_is_hidden_by_a_module():
    assert not set(PUBLIC) & {path.stem for path in (ROOT / "rnnwa").iterdir()}


def test_the_manual_has_every_name():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text("utf-8")))
    assert set(PUBLIC) - words == set()


@pytest.mark.parametrize("path", sorted((ROOT / "rnnwa" / "cli").glob("*.py")), ids=lambda path: path.stem)
def test_the_command_line_uses_only_public_names(path):
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    packages = {node.module.split(".")[1] for node in imports if node.module.startswith("rnnwa.")}
    assert packages <= {"cli", "errors", "limits", "budget", "files", "saving", "signals", "supervision"}
    assert not [node.attr for node in nodes if isinstance(node, ast.Attribute) and node.attr == "core"]
