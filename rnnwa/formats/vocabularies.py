"""Vocabulary files, which list the tokens of a neural model in the order of its rows."""

import json
import re

from rnnwa.errors import InputError, Location, quoted
from rnnwa.files import PathLike, display_name, read_text

_JSON_START = re.compile(r'\s*[\[{]\s*"[^\n]')


def read_vocabulary(path: PathLike) -> list[str]:
    """From one token a line, a JSON list, or a JSON map between tokens and indices."""
    file, text = display_name(path), read_text(path)
    is_json = bool(_JSON_START.match(text)) or file.lower().endswith(".json")
    # A line of white space alone is that token; around any other token it is an accident.
    tokens = _from_json(text, file) if is_json else [line.strip(" \t") or line for line in text.split("\n")]
    while tokens and not tokens[-1] and not is_json:
        tokens.pop()
    if not tokens:
        raise InputError("the vocabulary has no tokens", Location(file))
    seen = set()
    for line, token in enumerate(tokens, 1):
        where = Location(file, None if is_json else line)
        if not token:
            raise InputError("a token is empty; to have a line end as a token, use a JSON list", where)
        if token in seen:
            raise InputError(f"the token {quoted(token)} is there twice; give each row its own name", where)
        seen.add(token)
    return tokens


def _from_json(text: str, file: str) -> list[str]:
    try:
        data = json.loads(text)
        json.dumps(data, ensure_ascii=False).encode()  # refuses half a surrogate pair
    except (ValueError, RecursionError) as error:
        where = Location(file, getattr(error, "lineno", None))
        raise InputError(f"this is not valid JSON text: {getattr(error, 'msg', error)}", where) from None
    if isinstance(data, dict):
        by_index = all(key.isdecimal() and isinstance(value, str) for key, value in data.items())
        for token, index in () if by_index else data.items():
            if type(index) is not int:
                message = (
                    f"the index of {quoted(token)} is {json.dumps(index):.40}; write a plain whole number"
                )
                raise InputError(message, Location(file))
        tokens = data if by_index else {str(index): token for token, index in data.items()}
        data = [tokens.get(str(index)) for index in range(len(data))]
        if None in data:
            message = f"no token has the index {data.index(None)}; indices must run from 0 without a gap"
            raise InputError(message, Location(file))
    if not isinstance(data, list) or not all(isinstance(token, str) for token in data):
        raise InputError("the tokens must be JSON strings, in a list or a map", Location(file))
    return list(data)


def vocabulary_text(tokens: list[str], as_json: bool = False) -> str:
    """One token a line, or a JSON list if that is asked for or lines would not be read back the same."""
    text = "".join(f"{token}\n" for token in tokens)
    if as_json or _JSON_START.match(text) or any(token.split() != [token] for token in tokens):
        return json.dumps(tokens, ensure_ascii=False) + "\n"
    return text
