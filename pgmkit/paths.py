"""Where pgmkit finds its own files, and how it writes the user's."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from pgmkit.errors import StorageError


def bundled(*parts: str) -> Path:
    """A file under `stan/` or `data/`: inside a wheel's package, or beside a checkout's."""
    package = Path(__file__).parent
    root = package / "_bundled" if (package / "_bundled").is_dir() else package.parent
    return root.joinpath(*parts)


def cache_dir() -> Path:
    """The user's cache, which `PGMKIT_CACHE` moves."""
    chosen = os.environ.get("PGMKIT_CACHE") or platformdirs.user_cache_dir("pgmkit")
    return Path(chosen).expanduser().absolute()


def refuse_to_replace(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    present = [path for path in map(Path.expanduser, outputs) if path.exists()]
    for path in map(Path.expanduser, inputs):
        if path.exists() and any(map(path.samefile, present)):
            raise StorageError(f"The results would replace the input {path}. Write them elsewhere.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only once it is written whole."""
    target = Path(path).expanduser()
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"Could not write {target}: {error.strerror or error}.") from error
