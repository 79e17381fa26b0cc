"""Finding the files of a graph."""

from pathlib import Path

from jaxgad.base.errors import InputError, examples

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
PACKED_SUFFIXES = (".gz", ".bz2", ".zst")


def existing_file(path: Path) -> Path:
    path = path.expanduser()
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".zip", ".json", ".pkl", ".pt"):
        raise InputError(f"{path} is a {path.suffix} file. Save the table as CSV or Parquet.")
    return path


def is_table_name(path: Path, *stems: str) -> bool:
    endings = [kind + packed for kind in TABLE_SUFFIXES for packed in ("", *PACKED_SUFFIXES)]
    return path.name.lower() in {stem + ending for stem in stems for ending in endings}


def find_table(folder: Path, stem: str) -> Path | None:
    """The folder's one table named `stem`, in any letter case and format."""
    found = sorted(path for path in folder.iterdir() if is_table_name(path, stem))
    if len(found) > 1:
        raise InputError(
            f"{folder} has several {stem} tables: {examples(p.name for p in found)}. Keep one."
        )
    return found[0] if found else None
