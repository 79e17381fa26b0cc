"""Finding the files of a graph."""

import os
from pathlib import Path

from jaxgad.base.errors import InputError, examples
from jaxgad.data.readers.formats import JSON_SUFFIXES, WORKBOOK_SUFFIXES

USUAL_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
TABLE_SUFFIXES = (*USUAL_SUFFIXES, ".feather", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)
PACKED_SUFFIXES = (".gz", ".bz2", ".zst")


def existing_path(given: str | os.PathLike[str]) -> Path:
    path = Path(given).expanduser()
    if not path.is_file() and not path.is_dir():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    return path


def is_table_name(path: Path, *stems: str) -> bool:
    endings = [kind + packed for kind in ("", *TABLE_SUFFIXES) for packed in ("", *PACKED_SUFFIXES)]
    return path.name.lower() in {stem + ending for stem in stems for ending in endings}


def find_table(folder: Path, stem: str) -> Path | None:
    """The folder's one table named `stem`, in any letter case and format."""
    found = sorted(path for path in folder.iterdir() if is_table_name(path, stem))
    # A workbook often lies beside the CSV file that was saved from it.
    usual = [path for path in found if set(USUAL_SUFFIXES) & set(map(str.lower, path.suffixes))]
    found = usual or found
    if len(found) > 1:
        raise InputError(
            f"{folder} has several {stem} tables: {examples(p.name for p in found)}. Keep one."
        )
    return found[0] if found else None


def table_parts(folder: Path) -> list[Path]:
    """The files of one table, as Spark and Hive write them. Names with _ or . first are none."""
    if (folder / "_delta_log").exists():
        raise InputError(
            f"{folder} is a Delta table, whose files include deleted rows. Pass "
            "deltalake.DeltaTable(path).to_pyarrow_table() to jaxgad.read_graph."
        )
    parts = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.stat().st_size and path.suffix not in (".crc", ".md")
        if not any(part[0] in "_." for part in path.relative_to(folder).parts)
    ]
    if not parts:
        raise InputError(f"{folder} holds no table.")
    return parts


def is_part_folder(folder: Path) -> bool:
    marks = ("_SUCCESS", "part[-.]*", "*=*", "[0-9]*_[0-9]")
    is_named = folder.suffix.lower() in TABLE_SUFFIXES or is_table_name(folder, "edges")
    return is_named or any(any(folder.glob(mark)) for mark in marks)
