"""Fetching a named data set into the cache. A file arrives whole and checked, or not at all."""

import hashlib
import json
import logging
import os
import zipfile
import zlib
from pathlib import Path

from jaxgad.base.cache import cache_folder
from jaxgad.base.errors import InputError
from jaxgad.base.limits import check_unpacked
from jaxgad.data.readers.catalogue import DATASETS, File
from jaxgad.storage.atomic import replacing

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60


def dataset_folder(name: str) -> Path:
    return cache_folder() / "datasets" / name


def is_cached(name: str) -> bool:
    return all((dataset_folder(name) / file.name).is_file() for file in DATASETS[name].files)


def fetch(name: str) -> Path:
    """The data set's file or folder. What the cache lacks, or holds damaged, is downloaded.

    With JAXGAD_MIRROR set, files come from MIRROR/name/file instead of from their homes.
    """
    if (name := name.lower()) not in DATASETS:
        raise InputError(f"No data set {name!r}; choose from {', '.join(DATASETS)}.")
    files, tree, folder = DATASETS[name].files, DATASETS[name].tree, dataset_folder(name)
    if tree is not None:
        _fetch_file(name, tree)
        blobs = _listed_blobs(folder / tree.name)
        files = tuple(file._replace(expected=blobs.get(file.expected, "")) for file in files)
    for file in files:
        _fetch_file(name, file)
    return folder if len(files) > 1 else folder / files[0].name


def _fetch_file(name: str, file: File) -> None:
    path = dataset_folder(name) / file.name
    if path.is_file() and _is_right(path, file):
        return
    if file.url is None:
        manual = DATASETS[name].manual
        raise InputError(f"{name} is a manual download. {manual}, and save it as {path}")
    mirror = os.environ.get("JAXGAD_MIRROR", "").rstrip("/")
    _download(f"{mirror}/{name}/{file.name}" if mirror else file.url, path, file)


def _download(url: str, path: Path, file: File) -> None:
    import pooch

    log.info("Downloading %s to %s.", file.name, path.parent)
    # A mirror's address may hold a token, so messages give the file's home, and no error's text.
    remedy = f"Try again, or save {file.url} as {path}"
    with replacing(path) as staging:
        try:
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=2**20)(url, str(staging), None)
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
            raise InputError(f"Could not download {file.name}: {cause}. {remedy}") from None
        if not _is_right(staging, file):
            raise InputError(
                f"The downloaded {file.name} is damaged or is another file: its {file.check} does "
                f"not match. {remedy}"
            )


def _is_right(path: Path, file: File) -> bool:
    with path.open("rb") as handle:
        if file.check == "git blob":
            start = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
            return hashlib.file_digest(handle, lambda: start).hexdigest() == file.expected
    if file.check == "git tree":
        return bool(_listed_blobs(path))
    return file.check == "none" or _zipped_sha256(path, file.name[:-4]) == file.expected


def _listed_blobs(path: Path) -> dict[str, str]:
    """The blob id of each path in a listing of GitHub's; none if the listing is damaged."""
    try:
        return {entry["path"]: entry["sha"] for entry in json.loads(path.read_bytes())["tree"]}
    except (ValueError, KeyError, TypeError):
        return {}


def _zipped_sha256(path: Path, member: str) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked(archive.getinfo(member).file_size, path)
            with archive.open(member) as inner:
                return hashlib.file_digest(inner, "sha256").hexdigest()  # type: ignore[call-overload]
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError):
        return None
