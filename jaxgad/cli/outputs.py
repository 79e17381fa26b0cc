"""Checking where a command will write, before it does any work."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxgad.base.errors import InputError
from jaxgad.data.readers.paths import find_table, is_table_name
from jaxgad.storage.checkpoint import ARCHIVE, MANIFEST
from jaxgad.storage.tables import check_table_destination


def check_outputs(
    table: Path | None, others: Iterable[Path | None], inputs: Sequence[str | Path | None]
) -> None:
    """Refuse files that could not be written, or that would replace an input or one another."""
    if table is not None:
        check_table_destination(table)
    paths = [path for path in (table, *others) if path is not None]
    for index, path in enumerate(paths):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        if any(path.resolve() == earlier.resolve() for earlier in paths[:index]):
            raise InputError(f"Two outputs both name {path}.")
        _check_spares_inputs(path, inputs)


def _check_spares_inputs(out: Path, inputs: Iterable[str | Path | None]) -> None:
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
            raise InputError(f"{out} is an input. Choose another path to write to.")
    in_model = target.name in (MANIFEST, ARCHIVE) or any(
        (folder.parent / MANIFEST).is_file() and folder.name.startswith("arrays-")
        for folder in target.parents
    )
    if in_model:
        raise InputError(f"{out} is part of a model. Choose another path to write to.")
