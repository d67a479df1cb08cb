"""Compiling for the benchmark."""

import secrets
import shutil
import time
from pathlib import Path

from pgmkit.stan_backend import compile_program


def compile_seconds(code: str, optimize: bool, again: bool) -> float | None:
    """Put the program in the cache. None if it was there, unless `again` asks to time a copy."""
    started = time.time()
    executable: Path = compile_program(code, optimize=optimize).path
    if executable.stat().st_mtime >= started:
        return time.time() - started
    if not again:
        return None
    copy = compile_program(f"{code}\n// {secrets.token_hex(8)}\n", optimize=optimize)
    shutil.rmtree(copy.path.parent)
    return time.time() - started
