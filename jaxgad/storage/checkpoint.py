"""Checkpoints: a tree of arrays and JSON values in a folder, free of class names and pickles.

`jaxgad.json` holds the format version, the tree without its arrays and a checksum, and names the
Orbax folder that holds the arrays. A save adds a new Orbax folder and then replaces that one
file, so the old checkpoint is whole until the new one is.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxgad.errors import InputError, reading
from jaxgad.storage.atomic import flush_to_disk, staging_beside

FORMAT_VERSION = 1
MANIFEST = "jaxgad.json"
ARRAY_FOLDER = re.compile(r"arrays-[0-9a-f]{8}")

Arrays = dict[str, np.ndarray]


def check_destination(path: Path) -> None:
    """Refuse to write a checkpoint over anything but an empty folder or another checkpoint."""
    if path.is_file():
        raise InputError(f"{path} is a file, and a model is a folder. Choose another path.")
    if path.exists() and any(path.iterdir()) and not (path / MANIFEST).is_file():
        raise InputError(f"{path} is a folder that is not a jaxgad model. Choose another path.")


def save_checkpoint(path: str | os.PathLike[str], state: Mapping[str, Any]) -> None:
    """Save nested dicts, dataclasses and lists of NumPy arrays and JSON values."""
    from orbax.checkpoint import v1 as orbax

    path = Path(path).expanduser().resolve()
    check_destination(path)
    arrays: Arrays = {}
    tree = _extract_arrays(state, arrays)
    folder = f"arrays-{secrets.token_hex(4)}"
    manifest = {
        "format": FORMAT_VERSION,
        "arrays": folder,
        "sha256": _checksum(tree, arrays),
        "state": tree,
    }
    with staging_beside(path) as staging:
        staging.mkdir()
        try:
            orbax.save_checkpointables(staging / folder, {"arrays": arrays})
        except ValueError as error:  # This is how TensorStore reports a failed write.
            raise OSError(f"Could not write {path}: {str(error)[:200]}") from error
        # Orbax only needs this file to exist, and writes the saver's own path into it.
        for marker in staging.glob("*/commit_success.txt"):
            marker.write_bytes(b"")
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
        flush_to_disk(staging)
        if not path.exists():
            staging.rename(path)
            return
        (staging / folder).rename(path / folder)
        (staging / MANIFEST).replace(path / MANIFEST)
    _remove_arrays(path, keep=folder)


def remove_checkpoint(path: Path) -> None:
    """Delete a checkpoint, and its folder unless that holds other files too."""
    if (path / MANIFEST).is_file():
        (path / MANIFEST).unlink()
        _remove_arrays(path, keep=None)
        if not any(path.iterdir()):
            path.rmdir()


def _remove_arrays(path: Path, keep: str | None) -> None:
    for folder in path.iterdir():
        if ARRAY_FOLDER.fullmatch(folder.name) and folder.name != keep:
            shutil.rmtree(folder)


def load_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What `save_checkpoint` was given, with dicts for dataclasses and lists for tuples."""
    from orbax.checkpoint import v1 as orbax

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
        if not ARRAY_FOLDER.fullmatch(manifest["arrays"]):
            raise ValueError("it names no folder of arrays")
        stored: Any = orbax.load_checkpointables(path.resolve() / manifest["arrays"])["arrays"]
        if _checksum(manifest["state"], stored) != manifest["sha256"]:
            raise ValueError("its checksum does not match")
        return _insert_arrays(manifest["state"], stored)


def _extract_arrays(value: Any, arrays: Arrays) -> Any:
    if is_dataclass(value):
        value = {spec.name: getattr(value, spec.name) for spec in fields(value)}
    if isinstance(value, Mapping):
        return {key: _extract_arrays(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_extract_arrays(item, arrays) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if not hasattr(value, "__array__"):
        return value
    array = np.asarray(value)  # Saved from the host, a GPU's checkpoint opens on a CPU.
    if array.size == 0:  # Orbax refuses these.
        return {"$empty": list(array.shape), "dtype": array.dtype.name}
    name = f"a{len(arrays)}"
    arrays[name] = array
    return {"$array": name}


def _insert_arrays(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return [_insert_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return np.asarray(arrays[value["$array"]])
    if "$empty" in value:
        return np.empty(value["$empty"], value["dtype"])
    return {key: _insert_arrays(item, arrays) for key, item in value.items()}


def _checksum(tree: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(tree, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(np.asarray(arrays[name]).tobytes())
    return digest.hexdigest()
