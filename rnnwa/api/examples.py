"""The specs that come with rnnwa."""

from pathlib import Path

from rnnwa.errors import InputError, quoted, suggestion


def _paths() -> dict[str, Path]:
    """A wheel has the specs inside the package, and a checkout has them beside it."""
    package = Path(__file__).parent.parent
    folder = package / "specs" if (package / "specs").is_dir() else package.parent / "specs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def example(name: str) -> str:
    """The text of a bundled spec, which `rnnwa.loads` reads."""
    paths, stem = _paths(), Path(name).name.removesuffix(".yaml")
    if stem not in paths:
        raise InputError(f"there is no example {quoted(name)}; {suggestion(stem, paths)}")
    return paths[stem].read_text("utf-8")


def examples() -> dict[str, str]:
    """The name of each bundled spec, and the first line of the comment that heads it."""
    return {name: example(name).partition("\n")[0].removeprefix("# ") for name in _paths()}
