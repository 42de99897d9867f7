"""How the files of other programs begin, so that an error can name a file that went to the wrong reader."""

import re

_OPENFST = rb"\xd6\xfd\xb2\x7e"
_ZIP = rb"PK\x03\x04.{26}"
_TO_TORCH = "load its weights into PyTorch modules, and read their state dictionary with `rnnwa import torch`"
_AS_CSV = "save the table as CSV"

_FORMATS = {
    _OPENFST: "a binary OpenFst automaton; `fstprint` writes the text that `rnnwa import att` reads",
    rb"\x5c\xf3\xb2\x7e|\x5c\x51\x56\0": "an OpenFst archive; run `farextract`, and then `fstprint`",
    rb"\x74\xfb\xb2\x7e": "a binary OpenFst symbol table; `fstprint --save_isymbols` writes one as text",
    rb"[!-~]+ (\0B|%b)" % _OPENFST: (
        "a binary Kaldi archive; `lattice-copy ark:FILE ark,t:-` writes the text for `rnnwa import kaldi`"
    ),
    rb"HFST3?\0": "a binary HFST transducer; `hfst-fst2txt` writes the text that `rnnwa import hfst` reads",
    rb"##foma-net": "a saved foma network; foma's `write att` gives the text that `rnnwa import hfst` reads",
    rb"(#[^\n]*\n)*+\s*+(VERSION=\d|UTTERANCE=|N=\d+\s+L=\d)": (
        "an HTK lattice (SLF), which rnnwa does not read; convert it to OpenFst's text"
    ),
    rb"mmap lm http": "a binary KenLM model; give `rnnwa import arpa` the ARPA file that it was built from",
    rb"SRILM_BINARY_NGRAM": "a binary SRILM model; `ngram -write-lm` writes it for `rnnwa import arpa`",
    rb"\x08[\x01-\x14][\x12\x1a\x22\x28\x32\x3a\x42]": f"an ONNX model; {_TO_TORCH}",
    rb"\x89HDF\r\n": f"an HDF5 file, such as a Keras model; {_TO_TORCH}",
    _ZIP + rb"(metadata\.json|config\.json|model\.weights\.h5)": f"a Keras model; {_TO_TORCH}",
    _ZIP + rb"[ -~]{0,255}data\.pkl": "a PyTorch checkpoint, which `rnnwa import torch` reads",
    rb"\x93NUMPY|%b[ -~]{0,255}\.npy" % _ZIP: "a NumPy file; see `rnnwa import ctc` and `rnnwa import torch`",
    rb'.{4}\0{4}\{"': "a safetensors file; see `rnnwa import torch` and `rnnwa import ctc`",
    _ZIP + rb"(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)": f"an office document; {_AS_CSV}",
    rb"PAR1\x15": f"a Parquet file; {_AS_CSV}",
    _ZIP: "a zip archive; unpack it first",
    rb"\x28\xb5\x2f\xfd": "compressed by Zstandard; unpack it first, or use gzip, xz or bzip2",
    rb"\x80[\x02-\x05]": "a Python pickle; `rnnwa import torch` reads one that PyTorch saved",
    rb"GGUF.\0": "a GGUF model, which rnnwa does not read",
}


def known_format(start: bytes) -> str | None:
    """What a file with these first bytes is, and what to do with it. The text follows the words "this is"."""
    return next((name for pattern, name in _FORMATS.items() if re.match(pattern, start, re.DOTALL)), None)
