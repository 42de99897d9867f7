from pathlib import Path


def test_every_bundled_spec_is_listed_with_a_summary_and_printed_whole(cli):
    listed = cli("example --json").lines
    assert {line["name"] for line in listed} == {path.stem for path in Path().glob("*.yaml")}
    for line in listed:
        text = Path(f"{line['name']}.yaml").read_text()
        assert text.startswith(f"# {line['summary']}\n")
        assert cli(f"example {line['name']}").out == text


def test_an_example_is_written_to_a_file(cli):
    assert cli("example specs/loop.yaml -o mine.yaml").out == ""
    assert cli("eval mine.yaml a").out == "a\t0.25\n"


def test_a_misspelt_name_gets_a_suggestion(cli):
    outcome = cli("example geometirc")
    assert outcome.status == 2
    assert "did you mean 'geometric'?" in outcome.err
