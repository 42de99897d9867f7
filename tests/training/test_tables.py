"""Tables as people save them: the clean file's values, or an error that names the line and the cause."""

import gzip
import random

import numpy as np
import pytest

from rnnwa.api.feedforward import fit
from rnnwa.errors import InputError
from rnnwa.formats.tables import read_table

CLEAN = "width,height,kind\n1.5,-2,café\n1300.25,4,dog\n"
SEMICOLONS = "width;height;kind\n1,5;-2;café\n1300,25;4;dog\n"
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , ").replace("\n", "  \n"),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Pets, as measured in 2024\n\n" + CLEAN,
    "padded title": "Pets,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS,
    "decimal commas and tabs": SEMICOLONS.replace(";", "\t"),
    "quoted decimal commas": 'width,height,kind\n"1,5",-2,café\n"1300,25",4,dog\n',
    "semicolons and points": CLEAN.replace(",", ";"),
    "thousands points": SEMICOLONS.replace("1300", "1.300"),
    "thousands spaces": SEMICOLONS.replace("1300", "1\u00a0300"),
    "thousands commas": CLEAN.replace("1300.25", '"1,300.25"'),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "numpy.savetxt": "# Pets\n# width height kind\n1.5e+00 -2.0e+00 café\n1.30025e+03 4.0e+00 dog\n# End\n",
    "numpy.savetxt with commas": "# " + CLEAN,
    "comment above the header": "# one, two, three\n" + CLEAN,
    "combining accent": CLEAN.replace("é", "e\u0301"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize("content", [*SAVED.values(), gzip.compress(CLEAN.encode())], ids=[*SAVED, "gzip"])
def test_saved_forms_read_as_the_clean_file(saved, content):
    table = read_table(saved(content))
    cells = table.read([0, 1], [2])
    assert table.names == ("width", "height", "kind")
    assert (cells.numbers.tolist(), cells.words) == ([[1.5, -2], [1300.25, 4]], [["café", "dog"]])


@pytest.mark.parametrize(
    ("content", "header"),
    [
        ("1,2,cat\n3,4,dog\n", False),
        ("1,5;2,5\n3,5;4,5\n", False),
        ("red,cat\nblue,dog\nred,cat\n", False),
        ("1,2,cat\n" + "3,4,dog\n" * 80 + "5,6,cat\n", False),
        ("0,0\n0.1,0.01\n0.2,0.04\n", False),
        ("1,2,3,4\n5,6,7,8\n", False),
        (",0,1\n0,5,6\n1,7,8\n", True),
        ("colour,kind\nblue,dog\nred,dog\n", True),
        ("a,b,c\n1,2,c\n3,4,d\n", True),
        ("x\n0\n1\n", True),
        ("0\n", False),
    ],
)
def test_headers_are_told_from_data(saved, content, header):
    assert bool(read_table(saved(content)).header) == header


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ":1: the table is empty"),
        ("x,y\n", ":1: there are no rows under the header"),
        ("x,y\n1,0\n\nabc,1\n3,1\n", ":4: column 'x' holds 'abc', which is not a number"),
        ("x,y\n1,0\nnan,1\n3,1\n", ":3: column 'x' holds 'nan'"),
        ("x,y\n1,0\n1e999,1\n3,1\n", ":3: column 'x' holds '1e999'"),
        ("x,y\n1,0\n2,?\n3,1\n", r":3: column 'y' holds '\?'"),
        ("x,y\n1,0\n,1\n3,1\n", ":3: column 'x' is empty"),
        ("x,y\n1,0\n2,5,1\n3,1\n", ":3: this row has 3 cells"),
        ("1,2,0\n3,4,1\nEnd of report\n", ":3: this line is just 'End of report'"),
        ('x,y\n1,a\n2,"b\n3,a\n', ":3: .*stray quote"),
        ("1,oops,0\n3,4,1\n5,6,0\n", ":1: .*'oops' above numbers.*header=False"),
        ("0,1,2,3\n7,7,7,1\n5,6,0,0\n", ":1: .*column numbers.*header=True"),
        ("400,410,label\n0.1,0.2,a\n0.2,0.1,b\n", ":1: .*'label', which no other row has.*header=True"),
        ("name,2023,2024\nann,2020,2021\nbob,2025,2022\n", ":1: .*'name', which no other row has"),
        ("red,cow\nblue,dog\nred,dog\n", ":1: .*'cow', which no other row has"),
        ("2023,2019\n5,1\n6,0\n9,1\n", ":1: .*unlike those under it"),
        ("0,1\n0.5,1.5\n0.25,0.75\n", ":1: .*unlike those under it"),
        ("red\nblue,1,0\nred,2,1\nblue,3,1\n", ":1: this line has 1 cells"),
        ("x,y\n1,5,0\n2,5,1\n", ":1: this line has 2 cells.*decimal comma"),
        ("x;y\n1.234;0\n7;1\n", ":2: '1.234' may be.*decimal="),
        ("x\ty\n7\t1\n1,234\t0\n", ":3: '1,234' may be.*decimal="),
        ("x;y\n1,5;0\n2.5;1\n", ":3: .*the file's decimal mark is ','"),
        ("x,x,y\n1,2,0\n", ":1: 2 columns are named 'x'"),
        ("x,y\ncm,kg\n1,0\n2,1\n", ":2: .*units"),
        ("x,y\n1,a\n2,a\n", ":2: the target 'y' is the same in every row"),
        ("x,y\n$1,0\n$2,1\n$3,0\n$4,1\n", ":2: column 'x' holds text.*ignore="),
        ("1\n2\n", ":1: no column is left as an input"),
    ],
)
def test_faults_are_located_and_named(saved, content, message):
    with pytest.raises(InputError, match="t.csv" + message):
        fit(saved(content), epochs=0)


@pytest.mark.parametrize(
    "content",
    [
        '"x" "kind"\n"1" 1.5 "cat"\n"2" -2 "dog"\n',
        '"x","kind"\n"Mazda RX4",1.5,"cat"\n"Valiant",-2,"dog"\n',
        '"x";"kind"\n"7";1,5;"cat"\n"3";-2;"dog"\n',
        "x kind\n1 1.5 cat\n2 -2 dog\n",
        "x\tkind\nann\t1.5\tcat\nbob\t-2\tdog\n",
        '"","x","kind"\n"1",1.5,"cat"\n"2",-2,"dog"\n',
    ],
)
def test_the_row_names_of_r_are_no_data(saved, content):
    table = read_table(saved(content))
    cells = table.read([table.find("x")], [table.find("kind")])
    assert table.has_row_labels
    assert (cells.numbers.tolist(), cells.words) == ([[1.5], [-2]], [["cat", "dog"]])


@pytest.mark.parametrize("delimiter", " ,\t")
@pytest.mark.parametrize("header", ["", "Measured on a Monday", "a b c", "1 2 3"])
def test_what_numpy_saves(tmp_path, delimiter, header):
    values = np.random.default_rng(0).normal(size=(9, 3))
    names = header.split() if len(header) == 5 else None
    np.savetxt(
        tmp_path / "t", values, delimiter=delimiter, header=delimiter.join(names or [header]), footer="End"
    )
    table = read_table(tmp_path / "t")
    assert (table.header and table.header.cells) == names
    assert (table.read([0, 1, 2], []).numbers == values).all()


def test_options_settle_what_is_ambiguous(saved):
    path = saved("x;2024\n1.234;0\n")
    for decimal, value in [(".", 1.234), (",", 1234)]:
        assert read_table(path, header=True, decimal=decimal).read([0], []).numbers.tolist() == [[value]]


def test_damaged_tables_give_only_located_errors(saved):
    rng = random.Random(0)
    scraps = [*',;\t |"\n.-0a\0', "", "1e308", "-1e308", "1e-320", "9" * 400, "²", "٣", "nan", "\n\n"]
    faults = []
    for _ in range(600):
        text = rng.choice([*SAVED.values(), "1,2,0\n3,4,1\n5,6,1\n7,8,0\n"])
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(text) + 1)
            text = text[:start] + rng.choice(scraps) + text[start + rng.choice([0, 1, 1, 5]) :]
        try:
            fit(saved(text), epochs=1, hidden=2).model.score(saved(text))
        except InputError as error:
            faults.append(error)
    assert 100 < len(faults) < 550
    assert all(error.location and error.location.line for error in faults)


@pytest.mark.parametrize("separator", [",", "\t", " ", ", ", "  "])
@pytest.mark.parametrize("last", ["7", "1.5", "-2e-1", " 8", '"9"', "1_0", str(2**53 + 1), str(2**70)])
def test_a_late_cell_of_another_form_keeps_its_value(separator, last, tmp_path):
    rows = [["1", "2", "3"]] * 60 + [["4", last, "6"]]
    (tmp_path / "t.txt").write_text("".join(separator.join(row) + "\n" for row in rows))
    numbers = read_table(tmp_path / "t.txt").read([2, 1], []).numbers
    assert numbers.tolist() == [[3, 2]] * 60 + [[6, float(last.strip('"'))]]


def test_a_letter_in_a_column_of_integers_is_never_read_as_a_digit(tmp_path):
    path = tmp_path / "prices.csv"
    for letter in "Ǿǿよ円個元♬⤺⼭":
        path.write_text(f"price,count\n1,2\n3,4\n5{letter},6\n", encoding="utf-8")
        with pytest.raises(InputError, match=f":4: column 'price' holds '5{letter}', which is not a number"):
            read_table(path).read([0, 1], [])
