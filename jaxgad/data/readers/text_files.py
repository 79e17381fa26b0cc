"""A text file, packed or not, as a stream of UTF-8."""

import codecs
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from bs4.dammit import UnicodeDammit

from jaxgad.base.errors import InputError
from jaxgad.base.limits import check_unpacked
from jaxgad.data.readers.paths import PACKED_SUFFIXES

# The encoding is told from the whole lines within this many bytes.
SAMPLE_BYTES = 2**25

# Each call starts again at the top.
Text = Callable[[], pa.NativeFile]


def open_text(path: Path, encoding: str) -> Text:
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is not a known encoding.") from None
    source = _unpacked(path) if path.suffix in PACKED_SUFFIXES else str(path)
    with pa.input_stream(source) as stream:
        sample = stream.read(SAMPLE_BYTES)
    if len(sample) == SAMPLE_BYTES:
        sample = sample[: sample.rfind(b"\n") + 1]
        sample += b"\0" * (len(sample) % 2)  # The rest of a line end in UTF-16.
    found = UnicodeDammit(
        sample or b" ", user_encodings=[encoding, "windows-1252"]
    ).original_encoding
    return lambda: pa.transcoding_input_stream(pa.input_stream(source), found or encoding, "utf-8")


def _unpacked(path: Path) -> pa.Buffer:
    unpacked = pa.BufferOutputStream()
    with pa.input_stream(str(path)) as stream:
        while block := stream.read(2**26):
            unpacked.write(block)
            check_unpacked(unpacked.tell(), path)
    return unpacked.getvalue()
