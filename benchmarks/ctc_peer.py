"""A beam decoder as a command: `python -m benchmarks.ctc_peer PEER VOCABULARY FILE...`."""

import json
import logging
import sys
from pathlib import Path

import numpy as np


def main(peer: str, vocabulary: str, *files: str) -> None:
    """The blank is the first token, and `|` is the space."""
    tokens = list(json.loads(Path(vocabulary).read_text()))
    if peer == "pyctcdecode":
        from pyctcdecode import build_ctcdecoder

        logging.disable()
        decoder = build_ctcdecoder(tokens)
        for file in files:
            print(decoder.decode(np.load(file)))
    else:
        from fast_ctc_decode import beam_search

        for file in files:
            print(beam_search(np.exp(np.load(file)), tokens, beam_size=100)[0].replace("|", " "))


if __name__ == "__main__":
    main(*sys.argv[1:])
