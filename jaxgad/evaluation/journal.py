"""The finished cells of a sweep, on disk, so that a killed sweep can resume."""

import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from jaxgad.storage.atomic import write_text_file

Row = dict[str, Any]
PATTERN = "cells-*.json"


class Journal:
    """Rows by a hash of all that decides them, so that a changed input is never mistaken.

    Each batch is a file of its own, written atomically: neither a kill nor a second process can
    spoil another.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder, self.rows = folder, dict[str, Row]()
        for path in sorted(folder.glob(PATTERN)) if folder else ():
            with suppress(ValueError):  # A damaged batch is run again.
                self.rows |= json.loads(path.read_bytes())

    def add(self, rows: dict[str, Row]) -> None:
        self.rows |= rows
        if rows and self.folder is not None:
            name = PATTERN.replace("*", secrets.token_hex(8))
            write_text_file(self.folder / name, json.dumps(rows))


def remove_journal(folder: Path) -> None:
    """Delete the batches, and the folder unless it holds other files too."""
    for path in folder.glob(f"*{PATTERN}"):
        path.unlink()
    with suppress(OSError):
        folder.rmdir()
