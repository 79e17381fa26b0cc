"""Opening format 1, whose `jaxgad.json` holds the tree and names an Orbax folder of arrays."""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from jaxgad.storage.arrays import insert_arrays

ARRAY_FOLDER = re.compile(r"arrays-[0-9a-f]{8}")
PREPARED = {"arc": "alignment", "scout": "profiling", "tgtod": "patching"}

State = dict[str, Any]


def load(path: Path, manifest: Mapping[str, Any]) -> State:
    """The checkpoint as format 2 would hold it."""
    import tensorstore  # Orbax's own loader would wait for every other process of the job.

    if not ARRAY_FOLDER.fullmatch(manifest["arrays"]):
        raise ValueError("it names no folder of arrays")
    folder = {"driver": "file", "path": f"{path.resolve() / manifest['arrays'] / 'arrays'}/"}
    arrays: dict[str, np.ndarray] = {}

    def read(name: str) -> np.ndarray:
        spec = {"driver": "zarr3", "kvstore": {"driver": "ocdbt", "base": folder, "path": name}}
        arrays[name] = tensorstore.open(spec, read=True).result().read().result()
        return arrays[name]

    state = insert_arrays(manifest["state"], read)
    checksum = hashlib.sha256(json.dumps(manifest["state"], sort_keys=True).encode())
    for name in sorted(arrays):
        checksum.update(arrays[name].tobytes())
    if checksum.hexdigest() != manifest["sha256"]:
        raise ValueError("its checksum does not match")
    return _migrate(state) if "method" in state else state


def _migrate(state: State) -> State:
    """Add what format 2 holds, such that the model gives its old scores."""
    if state["reference"]:
        _migrate_reference(state["reference"], state["method"])
    if prepared := state.get(PREPARED.get(state["method"], "")):
        prepared["encoding"]["dates"] = {"kind": "median"}
        table = prepared["encoding"]["table"]  # Some releases of Arrow left accents decomposed.
        table["levels"] = [[normalize("NFKC", level) for level in each] for each in table["levels"]]
    if state["method"] == "scout" and state["profiling"]:
        _migrate_profiling(state["profiling"])
    if state["method"] == "tgtod":
        _add_slot_input(state)
    return state


def _migrate_reference(reference: State, method: str) -> None:
    ids, contents = reference["learned"], np.zeros((2, 0), np.uint64)
    reference["learned"] = {
        "ids": ids,
        "numbered": False,
        "contents": contents,
        "rows": reference["rows"],
    }
    reference |= {"label_copies": {}, "period": None, "shorter_periods": []}
    if method != "tgtod":  # The others had learned from these nodes, so they promise no rate.
        reference["normal_scores"] = reference["normal_scores"][:0]


def _migrate_profiling(profiling: State) -> None:
    first_amount = {key: each[:1] for key, each in profiling["encoding"]["amounts"].items()}
    profiling["settings"] = {
        "space": profiling.pop("space"),
        "amount": first_amount,
        "timed": profiling.pop("timed"),
        "period": None,
        "shared": None,
        "ties": "shuffle",
        "rounding": 0.0,
    }


def _add_slot_input(state: State) -> None:
    """Without its GCN, TGTOD did not read a slot's own features."""
    if recent := state["patching"]["encoding"]["recent"]:
        unread = np.zeros((len(recent["scaled"]), state["config"]["width"]), np.float32)
        pformer = state["trained"]["variables"]["params"]["pformer"]
        pformer.setdefault("slot_input", {"kernel": unread})


def remove_arrays(path: Path) -> None:
    for folder in path.iterdir():
        if ARRAY_FOLDER.fullmatch(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
