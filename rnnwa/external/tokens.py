"""The alphabet of a tokenizer of the transformers library.

A token is named by the text that it prints as. Bytes that are only part of a character are named like
`<0xE2>`, and a token whose text is taken or empty keeps the tokenizer's own name.
"""

import re
from functools import partial
from typing import Any

from rnnwa.alphabet import TokenAlphabet
from rnnwa.errors import InputError, quoted, suggestion

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_LOST = "\N{REPLACEMENT CHARACTER}"
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(0x100) if byte not in _PRINTABLE]
_BYTES = {chr(byte): byte for byte in _PRINTABLE} | {chr(0x100 + n): byte for n, byte in enumerate(_OTHERS)}
"""The byte that each character stands for in a byte-level vocabulary (Radford and others, 2019)."""


class Tokens:
    """The tokens of a model with `size` rows, which may be more than its tokenizer uses."""

    def __init__(self, tokenizer: Any, size: int) -> None:
        self._tokenizer = tokenizer
        self._vocabulary: dict[str, int] = tokenizer.get_vocab()
        own = {number: token for token, number in self._vocabulary.items()}
        backend = getattr(tokenizer, "backend_tokenizer", None)
        decoder = getattr(backend, "decoder", None)
        decode = tokenizer.convert_tokens_to_string if decoder is None else decoder.decode
        before = tokenizer.tokenize("a")  # how a token prints may depend on whether it is the first
        skipped = len(decode(before))
        self._pieces, self._first_pieces = [], []
        for number in range(size):
            token = own.get(number)
            later = f"<unused {number}>" if token is None else decode([*before, token])[skipped:]
            self._pieces.append(_piece(token, later))
            self._first_pieces.append(_piece(token, later if token is None else decode([token])))
        self.names = _names(self._pieces, own)

    def number(self, token: str) -> int:
        """The row of a token that is given by its text, or by the tokenizer's own name."""
        if token in self.names:
            return self.names.index(token)
        if self._vocabulary.get(token, len(self.names)) < len(self.names):
            return self._vocabulary[token]
        parts = self._tokenize(None, token)
        advice = f"the tokenizer splits it into {parts}" if len(parts) > 1 else suggestion(token, self.names)
        raise InputError(f"the model has no token {quoted(token)}; {advice}")

    def alphabet(self, end: int) -> TokenAlphabet:
        names, pieces, first = (
            (*column[:end], *column[end + 1 :]) for column in (self.names, self._pieces, self._first_pieces)
        )
        return TokenAlphabet(names, "", pieces, first, partial(self._tokenize, end))

    def _tokenize(self, end: int | None, text: str) -> list[str]:
        tokenizer = self._tokenizer
        if re.search("[\ud800-\udfff]", text):
            raise InputError(f"the text {quoted(text)} is not valid UTF-8")
        numbers = tokenizer.encode(text, add_special_tokens=False, verbose=False)
        if end is not None and end in numbers:
            raise InputError(
                f"{quoted(text)} holds the token {quoted(self.names[end])}, which ends a string and so is no "
                "part of one; leave it out, or import the model with another --end"
            )
        # What the tokenizer or the model does not know is outside the alphabet, so `--unknown` applies to it.
        unknown = None if str(tokenizer.unk_token) in text else tokenizer.unk_token_id
        stranger = "<text that the tokenizer does not know>"
        return [stranger if n == unknown or n >= len(self.names) else self.names[n] for n in numbers]


def _piece(token: str | None, text: str) -> bytes:
    """The bytes of a token that prints as `text`, where a mark stands for any part of a character."""
    if token is None or _LOST not in text or _LOST in token:
        return text.encode()
    if match := _BYTE_TOKEN.fullmatch(token):
        return bytes.fromhex(match[1])
    return bytes(map(_BYTES.__getitem__, token)) if _BYTES.keys() >= set(token) else text.encode()


def _names(pieces: list[bytes], own: dict[int, str]) -> list[str]:
    """Distinct names. A token such as `<0x41>` leaves the name `A` to the ordinary one."""
    names, taken = [], {""}
    for number, piece in enumerate(pieces):
        name = own.get(number, "")
        if not _BYTE_TOKEN.fullmatch(name):
            text = piece.decode(errors="surrogateescape")
            text = re.sub("[\udc80-\udcff]", lambda byte: f"<0x{ord(byte[0]) - 0xDC00:02X}>", text)
            name = name if text in taken else text
        while name in taken:
            name = f"<{number}:{name}>"
        names.append(name)
        taken.add(name)
    return names
