"""Where downloads and compiled programs are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("JAXGAD_CACHE") or platformdirs.user_cache_dir("jaxgad"))
