"""Checking where a command will write, before it does any work."""

from collections.abc import Iterable
from pathlib import Path

from jaxgad.errors import InputError
from jaxgad.readers.paths import find_table, is_table_name
from jaxgad.storage.checkpoint import MANIFEST


def check_spares_inputs(out: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse to write a file over an input, under any name, or into a model."""
    target = out.resolve()
    for source in (Path(given) for given in inputs if given is not None):
        files = [source]
        if source.is_dir():
            files = [table for stem in ("edges", "nodes") if (table := find_table(source, stem))]
            # A new nodes.csv would pass for the graph's own the next time.
            if target.parent == source.resolve() and is_table_name(target, "edges", "nodes"):
                files.append(out)
        if any(
            file == out or (out.exists() and file.exists() and out.samefile(file)) for file in files
        ):
            raise InputError(f"{out} is an input. Choose another path for --out.")
    in_model = target.name == MANIFEST or any(
        (folder.parent / MANIFEST).is_file() and folder.name.startswith("arrays-")
        for folder in target.parents
    )
    if in_model:
        raise InputError(f"{out} is part of a model. Choose another path for --out.")
