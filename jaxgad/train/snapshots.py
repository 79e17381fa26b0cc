"""Snapshots of a training run, from which it goes on after a kill."""

import logging
import os
import time
from pathlib import Path

import jax
import numpy as np

from jaxgad.base.errors import InputError
from jaxgad.storage.checkpoint import MANIFEST, check_destination, load_checkpoint, save_checkpoint

SECONDS_BETWEEN = 5.0

log = logging.getLogger(__name__)


class Snapshots[Run]:
    """A folder with the latest snapshot of the run whose data and settings give `identity`."""

    def __init__(self, folder: str | os.PathLike[str], identity: str) -> None:
        folder = Path(folder).expanduser()
        check_destination(folder)
        self.folder, self.identity, self.saved_at = folder, identity, -np.inf

    def restore(self, fresh: Run) -> Run | None:
        if not (self.folder / MANIFEST).is_file():
            return None
        saved = load_checkpoint(self.folder)
        if "training" not in saved:
            raise InputError(
                f"{self.folder} holds a model, not a training run. Choose another folder."
            )
        if saved["training"] != self.identity:
            log.warning("%s is from other data or settings, so training starts anew.", self.folder)
            return None
        return jax.tree.unflatten(jax.tree.structure(fresh), saved["leaves"])

    def save_if_due(self, run: Run) -> None:
        if time.monotonic() - self.saved_at >= SECONDS_BETWEEN:
            save_checkpoint(
                self.folder, {"training": self.identity, "leaves": jax.tree.leaves(run)}
            )
            self.saved_at = time.monotonic()
