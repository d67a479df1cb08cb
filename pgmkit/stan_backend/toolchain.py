"""Find a working CmdStan, or install conda-forge's into the user's cache."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pgmkit.errors import ToolchainError
from pgmkit.paths import cache_dir
from pgmkit.stan_backend.processes import Processes, terminate_as_interrupt

OLDEST = (2, 37)  # the first with `*_jacobian` constraint functions
INSTALLED = "2.39"


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder, with the make and the C++ compiler that go with it."""

    home: Path
    version: str
    make: str
    compiler: str | None  # None leaves the choice to CmdStan's makefiles

    @property
    def stanc(self) -> Path:
        return self.home / "bin" / "stanc"


def find_toolchain() -> Toolchain:
    """The first of `candidates()` that works. If none does, one is installed."""
    problems = []
    for origin, home in candidates():
        try:
            return inspect(home)
        except ToolchainError as error:
            problems.append(f"{origin}: {error}")
            if origin == "CMDSTAN":
                _say_once(f"pgmkit: not using CMDSTAN. {error}")
    if installing_is_forbidden():
        advice = (
            "No working CmdStan was found, and PGMKIT_NO_INSTALL forbids installing one. Unset "
            f"it, or set CMDSTAN to the folder of CmdStan {OLDEST[0]}.{OLDEST[1]} or later."
        )
        raise ToolchainError("\n".join([advice, *problems]))
    return _install(own_prefix())


def candidates() -> Iterator[tuple[str, Path]]:
    """Each place that may hold CmdStan, best first, with how it was found."""
    if chosen := os.environ.get("CMDSTAN"):
        yield "CMDSTAN", Path(chosen).expanduser().absolute()
    if (conda := os.environ.get("CONDA_PREFIX")) and _home_in(Path(conda)).is_dir():
        yield "conda environment", _home_in(Path(conda))
    releases = (Path.home() / ".cmdstan").glob("cmdstan-*")
    for home in sorted(releases, key=lambda path: _numbers(path.name), reverse=True):
        yield "~/.cmdstan", home
    if _is_installed(own_prefix()):
        yield "pgmkit's cache", _home_in(own_prefix())


def inspect(home: Path) -> Toolchain:
    """The toolchain at `home`, or a ToolchainError that says what it lacks."""
    makefile = home / "makefile"
    text = makefile.read_text(errors="replace") if os.access(makefile, os.R_OK) else ""
    found = re.search(r"^CMDSTAN_VERSION := (\S+)", text, re.MULTILINE)
    if not found:
        raise ToolchainError(f"{home} is not a CmdStan folder.")
    if _numbers(found[1]) < OLDEST:
        raise ToolchainError(f"{home} is CmdStan {found[1]}, older than {OLDEST[0]}.{OLDEST[1]}.")
    toolchain = Toolchain(home, found[1], *_build_tools(home))
    if not shutil.which(toolchain.stanc):
        raise ToolchainError(f"{home} is not built: run `make build` there.")
    for tool in (toolchain.make, toolchain.compiler or "c++"):
        if not shutil.which(shlex.split(tool)[0]):
            raise ToolchainError(f"{home} needs `{tool}`, which is not installed.")
    return toolchain


def own_prefix() -> Path:
    return cache_dir() / f"cmdstan-{INSTALLED}"


def installing_is_forbidden() -> bool:
    return os.environ.get("PGMKIT_NO_INSTALL", "").lower() not in ("", "0", "false", "no")


@contextlib.contextmanager
def building(target: Path) -> Iterator[None]:
    """Hold the lock on something in the cache, which one process at a time may build."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with terminate_as_interrupt(), FileLock(f"{target}.lock"):
            yield
    except OSError as error:
        raise ToolchainError(
            f"Could not build {target}: {error}. PGMKIT_CACHE moves pgmkit's cache."
        ) from error


def _build_tools(home: Path) -> tuple[str, str | None]:
    """conda-forge's CmdStan links only with the compiler of its own environment."""
    make, compiler = os.environ.get("MAKE") or "make", os.environ.get("CXX") or None
    programs = home.parent
    if (programs.parent / "conda-meta").is_dir():
        compilers = [*programs.glob("*-conda-linux-gnu-c++"), *programs.glob("*-darwin*-clang++")]
        if compilers:
            compiler = shlex.quote(str(compilers[0]))
        elif sys.platform == "linux":
            raise ToolchainError(f"{home} lacks the C++ compiler of its conda environment.")
        if (programs / "make").exists():
            make = shlex.quote(str(programs / "make"))
    return make, compiler


def _install(prefix: Path) -> Toolchain:
    if re.search(r"[\s,]", str(prefix)):
        raise ToolchainError(
            f"CmdStan cannot be installed in {prefix}, as its path holds a space or a comma. "
            "Set PGMKIT_CACHE to a folder with neither."
        )
    with building(prefix):
        if _is_installed(prefix):
            with contextlib.suppress(ToolchainError):
                return inspect(_home_in(prefix))
        print(
            f"pgmkit: installing CmdStan {INSTALLED} and its compiler from conda-forge into "
            f"{prefix} (once; 240 MB to download, 1.1 GB on disk). "
            "PGMKIT_NO_INSTALL=1 forbids this.",
            file=sys.stderr,
        )
        # Packages embed their prefix, so it cannot be filled elsewhere and renamed.
        _unfinished_mark(prefix).touch()
        shutil.rmtree(prefix, ignore_errors=True)
        script = Path(__file__).with_name("fetch.py")
        ended = Processes().run(
            [sys.executable, "-P", script, f"cmdstan={INSTALLED}", prefix], prefix.parent
        )
        if ended.code:
            raise ToolchainError(
                "Could not install CmdStan from conda-forge. Check the network and the free "
                "space and try again, or set CMDSTAN to the folder of your own.\n"
                + (ended.signal_name or ended.console.strip())
            )
        _unfinished_mark(prefix).unlink()
        return inspect(_home_in(prefix))


def _is_installed(prefix: Path) -> bool:
    return any(prefix.glob("conda-meta/cmdstan-*.json")) and not _unfinished_mark(prefix).exists()


def _unfinished_mark(prefix: Path) -> Path:
    return Path(f"{prefix}.unfinished")


def _home_in(prefix: Path) -> Path:
    return prefix / "bin" / "cmdstan"


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version))


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)
