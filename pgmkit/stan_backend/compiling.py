"""Compile Stan programs, once for each user.

CmdStan's makefiles are asked for their commands, which are then run here. Nothing is written into
CmdStan's folder, so it may be read-only or shared, and objects built with different flags never
meet. That matters for `-march=native`: it changes how Eigen aligns and frees memory, so the model
cannot be linked to the `main.o` that CmdStan ships.
"""

import functools
import hashlib
import json
import os
import platform
import re
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pgmkit.errors import ToolchainError
from pgmkit.paths import cache_dir, replacing
from pgmkit.stan_backend.processes import Processes
from pgmkit.stan_backend.toolchain import Toolchain, building, find_toolchain

_RECIPE = 2  # raise it when a change here alters the executables
_PROGRAMS_BEFORE_HEADER = 3  # a precompiled header costs what it saves on three programs
_HEADER = "stan/model/model_header.hpp"
_LIBRARIES = ("LDLIBS", "SUNDIALS_TARGETS", "MPI_TARGETS", "TBB_TARGETS")
# An outer make or an activated conda environment would change CmdStan's flags through these.
_INHERITED = re.compile(r"(C|CXX|CPP|LD|M|MAKE|STANC)FLAGS|MAKELEVEL|STAN_\w+")


@dataclass(frozen=True)
class Executable:
    """A compiled program. Its source is beside it, in `model.stan`."""

    path: Path
    parameters: tuple[str, ...]


def compile_program(code: str, *, optimize: bool = True) -> Executable:
    """The executable for Stan source, from the cache if it has been compiled before.

    `optimize` means stanc's `--O1`, this processor's instructions and no range checks; without it
    the flags are CmdStan's own.
    """
    toolchain = find_toolchain()
    family = cache_dir() / "programs" / _family_name(toolchain, optimize)
    path = family / _digest(code) / "model"
    if not path.exists():
        with building(path.parent):
            if not path.exists():
                print("pgmkit: compiling the Stan program (once)", file=sys.stderr)
                _Build(toolchain, family, optimize).program(code, path)
    return Executable(path, _parameter_names(path))


class _Build:
    """Builds one program, and what it shares with the others of its family of flags."""

    def __init__(self, toolchain: Toolchain, family: Path, optimize: bool) -> None:
        self.toolchain, self.family, self.optimize = toolchain, family, optimize
        self.processes = Processes(
            {name: value for name, value in os.environ.items() if not _INHERITED.fullmatch(name)}
        )
        self.settings = self._ask_make()
        native = [*self._native_flags(), "-DNDEBUG"] if optimize else []
        # With -pipe, a killed compiler leaves no temporary files.
        self.compile = [*self.settings["COMPILE.cpp"], *native, "-pipe"]

    def program(self, code: str, path: Path) -> None:
        with tempfile.TemporaryDirectory(dir=self.family, prefix="build-") as name:
            folder = Path(name)
            self._translate(code, folder)
            with ThreadPoolExecutor(1) as beside:
                try:
                    main = beside.submit(self._main_object)
                    model = self._model_object(folder)
                    objects = [model, main.result()]
                except BaseException:
                    self.processes.stop()
                    raise
            libraries = [word for name in _LIBRARIES for word in self.settings[name]]
            self._run([*self.settings["LINK.cpp"], *objects, *libraries, "-o", folder / "model"])
            path.parent.mkdir(exist_ok=True)
            for file in ("model.stan", "info.json", "model"):  # the last marks it as whole
                (folder / file).replace(path.with_name(file))

    def _translate(self, code: str, folder: Path) -> None:
        (folder / "model.stan").write_text(code, encoding="utf-8")
        stanc = [str(self.toolchain.stanc), "model.stan"]
        self._run([*stanc, "--o=model.hpp", *(["--O1"] if self.optimize else [])], folder)
        lines: list[str] = []
        self.processes.run([*stanc, "--info"], folder, lines.append)
        printed = "".join(lines)
        (folder / "info.json").write_text(printed[printed.index("{\n") :], encoding="utf-8")

    def _model_object(self, folder: Path) -> Path:
        compiled = len(list(self.family.glob("*/model")))
        if compiled >= _PROGRAMS_BEFORE_HEADER and self._is_gcc():
            self._shared(f"include/{_HEADER}.gch", "-x", "c++-header", f"stan/src/{_HEADER}")
        # GCC takes a precompiled header from the first include folder that has one.
        first = self.compile.index("-I")
        command = [*self.compile[:first], "-I", self.family / "include", *self.compile[first:]]
        self._run([*command, "-x", "c++", folder / "model.hpp", "-o", folder / "model.o"])
        return folder / "model.o"

    def _main_object(self) -> Path:
        shipped = self.toolchain.home / self.settings["CMDSTAN_MAIN_O"][0]
        if not self.optimize and shipped.exists():
            return shipped
        # The first fit waits for this, and -O3 would take longer without running faster.
        return self._shared("main.o", "-O2", "src/cmdstan/main.cpp")

    def _shared(self, name: str, *source: str) -> Path:
        target = self.family / name
        with building(target):
            if not target.exists():
                with replacing(target) as scratch:
                    self._run([*self.compile, *source, "-o", scratch])
        return target

    def _ask_make(self) -> dict[str, list[str]]:
        names = ("COMPILE.cpp", "LINK.cpp", "CXX", "CMDSTAN_MAIN_O", *_LIBRARIES)
        command = [*shlex.split(self.toolchain.make), *(f"print-{name}" for name in names)]
        if self.toolchain.compiler:
            command.append(f"CXX={self.toolchain.compiler}")
        if self.optimize:
            command.append("STAN_NO_RANGE_CHECKS=true")
        printed = re.findall(r"^(\S+) =(.*)$", self._run(command), re.MULTILINE)
        return {name: value.split() for name, value in printed}

    def _native_flags(self) -> list[str]:
        probe = [*self.settings["CXX"], "-march=native", "-fsyntax-only", "-x", "c++", os.devnull]
        return [] if self.processes.run(probe, self.family).code else ["-march=native"]

    def _is_gcc(self) -> bool:
        return "Free Software Foundation" in self._run([*self.settings["CXX"], "--version"])

    def _run(self, command: list, folder: Path | None = None) -> str:
        ended = self.processes.run(command, folder or self.toolchain.home)
        if ended.code:
            tool = Path(command[0]).name
            how = f"was killed by {ended.signal_name}" if ended.signal_name else "failed"
            raise ToolchainError(
                f"The Stan program did not compile: {tool} {how}. "
                f"`pgmkit doctor` checks the toolchain.\n{_errors_in(ended.console)}"
            )
        return ended.console


def _errors_in(console: str) -> str:
    """From the first error on: C++ templates bury it under pages of context."""
    first = re.search(r"^.*\berror\b", console, re.MULTILINE | re.IGNORECASE)
    return console[first.start() if first else 0 :][:4_000].strip()


def _family_name(toolchain: Toolchain, optimize: bool) -> str:
    local = toolchain.home / "make" / "local"
    flags = local.read_bytes() if local.exists() else b""
    key = repr((_RECIPE, toolchain, flags, optimize, _processor()))
    return f"{toolchain.version}-{_digest(key)}"


@functools.cache
def _processor() -> str:
    """A home folder may be shared by machines whose instructions differ."""
    details = Path("/proc/cpuinfo")
    if not details.exists():
        return f"{platform.machine()} {platform.processor()}"
    pattern = r"^(?:model name|flags|CPU part|Features)\s*:.*$"
    return "\n".join(sorted(set(re.findall(pattern, details.read_text(), re.MULTILINE))))


@functools.cache
def _parameter_names(path: Path) -> tuple[str, ...]:
    return tuple(json.loads(path.with_name("info.json").read_bytes())["parameters"])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
