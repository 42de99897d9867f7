import gzip
import os
import tracemalloc

import pytest
from damage import fuzz

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError
from rnnwa.formats.corpus import read_corpus, stream_corpus


@pytest.fixture
def file(tmp_path):
    return tmp_path / "corpus"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("text", ["aé\n\nb\n", "aé\n\nb", "\ufeffaé\r\n\r\nb\r\n", "aé\r\rb\r"])
def test_lines_as_people_save_them(text, pack, file):
    file.write_bytes(pack(text.encode()))
    assert read_corpus(file).texts == ["aé", "", "b"]


def test_lines_and_characters_may_straddle_blocks(file):
    lines = ["é" * (number % 997) for number in range(3000)] + ["x" * 2_500_000, "end"]
    file.write_bytes("\r\n".join(lines).encode())
    parts = list(stream_corpus(file))
    assert len(parts) > 2
    assert [text for part in parts for text in part.texts] == lines
    assert [line for part in parts for line in part.lines] == list(range(1, len(lines) + 1))


def test_a_slow_writer_is_answered_line_by_line():
    reading, writing = os.pipe()
    parts = stream_corpus(f"/dev/fd/{reading}")
    for sent, texts in [(b"a\n", ["a"]), (b"b\nc", ["b"]), (b"d\n\n", ["cd", ""])]:
        os.write(writing, sent)
        assert next(parts).texts == texts
    os.close(writing)
    assert list(parts) == []
    os.close(reading)


def test_a_stream_takes_constant_memory(file):
    file.write_bytes(gzip.compress((b"a" * 999 + b"\n") * 1000, 1) * 60)
    tracemalloc.start()
    count = sum(map(len, stream_corpus(file)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 60_000
    assert peak < 20_000_000


def test_a_sample(file):
    file.write_text("3 11\r\n0\r\n\r\n2 0 1 \r\n1 10\r\n")
    corpus = read_corpus(file, "pautomac")
    assert corpus.texts == ["", "0 1", "10"]
    with pytest.raises(InputError, match="corpus:5: the symbol '10'"):
        corpus.encode(Alphabet.of("01"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", ":1: the file is empty"),
        (b"a b\n", ":1: .*must begin with"),
        (b"1 2\n2 0\n", ":2: .*length '2', but 1 symbols"),
        (b"2 2\n1 0\n", ":1: .*promises 2 strings, but 1"),
        (b"1 2\n1 \xe9\n", ":2: this is not UTF-8"),
        (gzip.compress(b"1 2\n0\n", mtime=0)[:-5], ": cannot read it"),
    ],
)
def test_errors(content, message, file):
    file.write_bytes(content)
    with pytest.raises(InputError, match="corpus" + message):
        read_corpus(file, "pautomac")


def test_fuzz(file):
    content = b"3 2\n0\n2 0 1\n1 1\n"
    fuzz(lambda file: read_corpus(file, "pautomac"), content, file, 150)
    fuzz(read_corpus, gzip.compress(content, mtime=0), file, 150, with_line=False)
