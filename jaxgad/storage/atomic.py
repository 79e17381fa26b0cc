"""Writing that a kill or a full disk cannot leave half done."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staging_beside(path: Path) -> Iterator[Path]:
    """Yield an unused path on the same disk as `path`, and remove what is left there after."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = path.with_name(f".{secrets.token_hex(4)}.partial.{path.name[-100:]}")
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        staging.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    """Without this, a power cut could keep a rename and lose the bytes renamed."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write a file to; it takes the place of `path` only once it is whole."""
    if path.is_char_device() or path.is_fifo():  # Such as /dev/stdout, which a rename would end.
        yield path
        return
    path = path.resolve()
    with staging_beside(path) as staging:
        yield staging
        flush_to_disk(staging)
        if path.exists():
            shutil.copymode(path, staging)
        staging.replace(path)


def write_text_file(path: Path, text: str) -> None:
    with replacing(path) as staging:
        staging.write_text(text, encoding="utf-8")
