import bz2
import gzip
import io
import lzma
import os
import stat
import zipfile
from pathlib import Path

import pytest

from rnnwa import files, limits, saving
from rnnwa.errors import InputError, LimitError


@pytest.fixture(autouse=True)
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").write_text("old")
    return Path("old")


def test_permissions_and_links_are_kept(old):
    old.chmod(0o640)
    Path("link").symlink_to(old)
    saving.write_atomically("link", "new")
    assert Path("link").is_symlink()
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o640)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file(failure, old, monkeypatch):
    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((KeyboardInterrupt, InputError)):
        saving.write_atomically(old, "new")
    assert list(Path().iterdir()) == [old]
    assert old.read_text() == "old"


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("nowhere/new", "folder does not exist"),
        (".", "is a folder"),
        ("./old", "two outputs"),
        ("x" * 300, "long"),
    ],
)
def test_files_that_must_match_are_written_together(path, message, old):
    with pytest.raises(InputError, match=message):
        saving.write_together([(old, "new"), (path, "new")])
    assert list(Path().iterdir()) == [old]
    assert old.read_text() == "old"


def test_pipes_and_descriptors_are_written_in_place(old, capsys):
    os.mkfifo("pipe")
    reading = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    saving.write_atomically("pipe", "new")
    assert os.read(reading, 10) == b"new"
    os.close(reading)
    with old.open("a") as file:
        saving.write_atomically(f"/dev/fd/{file.fileno()}", " and new")
    assert old.read_text() == "old and new"
    saving.write_atomically("/dev/stdout", "é")
    assert capsys.readouterr().out == "é"
    assert saving.is_stream(os.devnull)


@pytest.mark.parametrize(("name", "library"), [("new.gz", gzip), ("new.xz", lzma), ("new.bz2", bz2)])
def test_the_name_of_an_output_says_how_it_is_compressed(name, library):
    saving.write_atomically(name, iter(["some ", "text"]))
    assert library.decompress(Path(name).read_bytes()) == files.read_bytes(name) == b"some text"


def test_a_huge_file_is_refused_unread(old):
    os.truncate(old, limits.TEXT_BYTES + 1)
    with pytest.raises(LimitError, match="old: it is larger than the limit"):
        files.read_text(old)


@pytest.mark.parametrize("read", [files.read_bytes, files.read_text, files.read_lines])
def test_a_gzip_bomb_is_refused(read, old):
    old.write_bytes(gzip.compress(b"a" * 2**20) * 4000)
    with pytest.raises(LimitError, match="old: it unpacks to more than"):
        read(old)


def test_an_endless_line_is_refused(old, monkeypatch):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 1000)
    old.write_text("a\nb\n" + "c" * 2000)
    with pytest.raises(LimitError, match="old:3: this line is longer"):
        files.read_lines(old)


@pytest.mark.parametrize("module", [gzip, lzma, bz2])
def test_every_compression_is_read_under_the_same_limits(module, old):
    old.write_bytes(packed := module.compress(b"one\n") + module.compress(b"two\n"))
    assert files.read_lines(old) == ["one", "two"]
    for damaged in (packed[:-6], packed[:14] + b"?" * 9 + packed[23:]):
        old.write_bytes(damaged)
        with pytest.raises(InputError, match="old: cannot read it"):
            files.read_lines(old)
    old.write_bytes(module.compress(bytes(2**20)) * 20)
    with pytest.raises(LimitError, match="times its size"):
        files.read_bytes(old)


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), "{}")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"\xd6\xfd\xb2~\x06\0\0\0vector", "binary OpenFst automaton"),
        (b"utt1 \xd6\xfd\xb2~\x06\0\0\0vector", "binary Kaldi archive"),
        (b"HFST\0\x22\0\0version", "binary HFST"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0", "binary KenLM"),
        (b"\x08\x07\x12\x07pytorch\x1a\x032.1:\xf0\x01", "ONNX"),
        (b"\x89HDF\r\n\x1a\n\0", "Keras"),
        (zipped("metadata.json"), "Keras"),
        (zipped("lstm/data.pkl"), "PyTorch checkpoint"),
        (zipped("[Content_Types].xml"), "as CSV"),
        ("é".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_file_of_another_kind_is_named(content, name, old):
    old.write_bytes(content)
    with pytest.raises(InputError, match=f"old:1: .*{name}"):
        files.read_text(old)
