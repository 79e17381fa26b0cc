"""Compiled programs on disk."""

import glob
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax

from jaxgad.base.cache import cache_folder

CACHE_FAILURE = r"Error (reading|writing) persistent compilation cache entry for '([^']+)'"


def enable_compilation_cache() -> None:
    """Keep compiled programs on disk, so that later processes skip compiling.

    The command calls this. Importing jaxgad does not, since it changes JAX's global settings.
    A folder that JAX was already given is kept.
    """
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _discard_damaged_entries()


def _discard_damaged_entries() -> None:
    """JAX only warns of an entry that a kill or a full disk cut short, and never replaces it."""
    show = warnings.showwarning

    def discard_or_show(message: Warning | str, *details: Any, **named: Any) -> None:
        if not (failure := re.match(CACHE_FAILURE, str(message))):
            show(message, *details, **named)
        elif failure[1] == "reading":
            folder = Path(jax.config.jax_compilation_cache_dir)  # type: ignore[attr-defined]
            for entry in folder.glob(f"{glob.escape(failure[2])}-*-cache"):
                with suppress(OSError):
                    entry.unlink()

    if getattr(show, "__name__", None) != discard_or_show.__name__:
        warnings.showwarning = discard_or_show
    warnings.filterwarnings("always", CACHE_FAILURE)
