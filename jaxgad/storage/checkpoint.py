"""Checkpoints: a tree of arrays and JSON values in a folder, free of class names and pickles.

`jaxgad.json` gives the format. All else is in `jaxgad.npz`, so that one rename replaces the whole
checkpoint: any number of processes may save and load at once, and need no lock.
"""

import json
import os
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from jaxgad.base.errors import InputError, reading
from jaxgad.base.limits import check_unpacked
from jaxgad.storage import format_1, format_2
from jaxgad.storage.arrays import extract_arrays, insert_arrays
from jaxgad.storage.atomic import PARTIAL, clear_abandoned, replacing, write_text_file

FORMAT_VERSION = 3
MANIFEST, ARCHIVE = "jaxgad.json", "jaxgad.npz"


def check_destination(path: Path) -> None:
    """Refuse to write a checkpoint over anything but an empty folder or another checkpoint."""
    if path.is_file():
        raise InputError(f"{path} is a file, and a model is a folder. Choose another path.")
    names = {entry.name for entry in path.glob("*") if not PARTIAL.fullmatch(entry.name)}
    if MANIFEST not in names and names - {ARCHIVE}:
        raise InputError(f"{path} is a folder that is not a jaxgad model. Choose another path.")


def save_checkpoint(path: str | os.PathLike[str], state: Mapping[str, Any]) -> None:
    """Save nested dicts, dataclasses and lists of NumPy arrays and JSON values."""
    path = Path(path).expanduser().resolve()
    check_destination(path)
    arrays: dict[str, Any] = {}
    tree = json.dumps(extract_arrays(state, arrays))
    is_new = not path.exists()
    try:
        with replacing(path / ARCHIVE) as partial, partial.open("wb") as file:
            np.savez(file, state=np.frombuffer(tree.encode(), np.uint8), **arrays)
        write_text_file(path / MANIFEST, json.dumps({"format": FORMAT_VERSION}) + "\n")
    except OSError as error:
        if is_new:
            with suppress(OSError):
                path.rmdir()
        raise OSError(f"Could not save {path}: {error.strerror or error}.") from error
    format_1.remove_arrays(path)
    clear_abandoned(path)


def remove_checkpoint(path: Path) -> None:
    """Delete a checkpoint, and its folder unless that holds other files too."""
    if (path / MANIFEST).is_file():
        for name in (MANIFEST, ARCHIVE):
            (path / name).unlink(missing_ok=True)
            clear_abandoned(path / name)
        format_1.remove_arrays(path)
        if not any(path.iterdir()):
            path.rmdir()


def load_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What `save_checkpoint` was given, with dicts for records and lists for tuples."""
    path = Path(path).expanduser()
    if not (path / MANIFEST).is_file():
        cause = f"it holds no {MANIFEST}" if path.exists() else "it does not exist"
        raise InputError(f"{path} is not a jaxgad model: {cause}.")
    with reading(path, "a jaxgad model"):
        manifest = json.loads((path / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {manifest['format']}, from a newer jaxgad; this one reads up "
                f"to format {FORMAT_VERSION}. Upgrade jaxgad."
            )
        if manifest["format"] == 1:
            return format_2.migrate(format_1.load(path, manifest))
        state = _load_archive(path / ARCHIVE)
        # The archive is replaced before the manifest, so it tells its own layout.
        return state if "settings" in state else format_2.migrate(state)


def _load_archive(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        with zipfile.ZipFile(file) as archive:
            check_unpacked(sum(entry.file_size for entry in archive.infolist()), path)
            if archive.testzip() is not None:
                raise ValueError("its checksum does not match")
        file.seek(0)
        with np.load(file, allow_pickle=False) as arrays:
            return insert_arrays(json.loads(arrays["state"].tobytes()), arrays.__getitem__)
