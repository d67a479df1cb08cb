"""Finding, installing and caching, against stand-ins for CmdStan that take no time to run."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pgmkit.cli import main
from pgmkit.errors import ToolchainError
from pgmkit.stan_backend import compile_program, compiling, find_toolchain, toolchain
from pgmkit.stan_backend.processes import Exit

MAKEFILE = """\
CMDSTAN_VERSION := {version}
COMPILE.cpp = $(CXX) -I src -c
LINK.cpp = $(CXX)
CMDSTAN_MAIN_O = src/main.o
print-%: ; @echo $* = $($*)
"""
STANC = """printf '{\\n"parameters": {"x": {}}}'"""
COMPILER = """\
[ "$1" = --version ] && echo "Free Software Foundation" && exit
for last; do :; done
echo "$*" >> "$0.log"
if [ -e "$0.broken" ]; then echo "context"; echo "ld: error: cannot find -ltbb"; exit 1; fi
[ "$last" = /dev/null ] || echo built > "$last"
"""


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def fake_cmdstan(home, version="2.39.0"):
    script(home / "bin" / "stanc", STANC)
    (home / "makefile").write_text(MAKEFILE.format(version=version))
    return home


def fake_conda(prefix):
    script(prefix / "conda-meta" / "cmdstan-2.39.0.json", "")
    script(prefix / "bin" / "x86_64-conda-linux-gnu-c++", COMPILER)
    return fake_cmdstan(prefix / "bin" / "cmdstan")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with a compiler and no CmdStan."""
    script(tmp_path / "c++", COMPILER)
    monkeypatch.setenv("MAKE", find_toolchain().make)
    monkeypatch.setenv("CXX", str(tmp_path / "c++"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PGMKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PGMKIT_NO_INSTALL", "1")
    for name in ("CMDSTAN", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def outcomes(machine, monkeypatch):
    """How each installation to come will end. Every one fills the prefix first."""
    queued = []

    def install(self, command, folder):
        assert not command[-1].exists()
        fake_conda(command[-1])
        if isinstance(outcome := queued.pop(0), BaseException):
            raise outcome
        return outcome

    monkeypatch.delenv("PGMKIT_NO_INSTALL")
    monkeypatch.setattr(toolchain.Processes, "run", install)
    return queued


def test_the_order_of_preference(machine, monkeypatch):
    assert fake_conda(machine / "cache" / "cmdstan-2.39") == find_toolchain().home
    fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.38.0", "2.38.0")
    assert fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.100.0") == find_toolchain().home
    monkeypatch.setenv("CONDA_PREFIX", str(machine / "env"))
    assert fake_conda(machine / "env") == find_toolchain().home
    assert "conda-linux" in find_toolchain().compiler
    monkeypatch.setenv("CMDSTAN", str(machine / "mine"))
    assert fake_cmdstan(machine / "mine") == find_toolchain().home


def test_passing_over_the_chosen_cmdstan_is_said(machine, monkeypatch, capsys):
    monkeypatch.setenv("CMDSTAN", str(machine / "typo"))
    assert fake_conda(machine / "cache" / "cmdstan-2.39") == find_toolchain().home
    assert "typo is not a CmdStan folder" in capsys.readouterr().err


def test_a_forbidden_install_explains_each_cmdstan_found(machine, monkeypatch):
    fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.36.0", "2.36.0")
    (fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.38.0") / "bin" / "stanc").unlink()
    fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.39.0")
    monkeypatch.setenv("CXX", "absent++")
    with pytest.raises(ToolchainError, match=r"(?s)NO_INSTALL.*absent\+\+.*make build.*older"):
        find_toolchain()
    assert not (machine / "cache").exists()


def test_many_callers_install_once_and_say_so(outcomes, capsys):
    outcomes.append(Exit(0, ""))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: find_toolchain(), range(4)))) == 1
    assert capsys.readouterr().err.count("installing CmdStan") == 1


def test_an_unfinished_install_is_done_again(outcomes):
    outcomes.extend([KeyboardInterrupt(), Exit(1, "no route"), Exit(0, "")])
    with pytest.raises(KeyboardInterrupt):
        find_toolchain()
    with pytest.raises(ToolchainError, match="no route"):
        find_toolchain()
    assert find_toolchain().version == "2.39.0"
    assert not outcomes


@pytest.mark.parametrize("cache", ["my cache", "c++/inside-a-file"])
def test_a_cache_that_cannot_hold_cmdstan_is_refused(machine, outcomes, monkeypatch, cache):
    monkeypatch.setenv("PGMKIT_CACHE", str(machine / cache))
    with pytest.raises(ToolchainError, match="PGMKIT_CACHE"):
        find_toolchain()


def test_the_cache_tells_apart_all_that_changes_an_executable(machine, monkeypatch):
    home = fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.39.0")
    found = [compile_program("a"), compile_program("b")]
    found += [compile_program("a", optimize=False)]
    monkeypatch.setattr(compiling, "_processor", lambda: "another")
    found.append(compile_program("a"))
    fake_cmdstan(home, "2.40.0")
    found.append(compile_program("a"))
    assert len({executable.path for executable in found}) == 5


def test_many_processes_compile_once(machine, monkeypatch):
    fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.39.0")
    monkeypatch.setenv("PGMKIT_CACHE", str(machine / "my cache"))
    program = "from pgmkit.stan_backend import compile_program; compile_program('a')"
    runs = [
        subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) for _ in "abc"
    ]
    assert b"".join(run.communicate()[1] for run in runs).count(b"compiling") == 1
    assert [run.returncode for run in runs] == [0, 0, 0]


def test_shared_parts_are_built_once_and_with_the_models_flags(machine):
    fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.39.0")
    before = dict(os.environ)
    for number in range(8):
        compile_program(str(number))
    commands = (machine / "c++.log").read_text().splitlines()
    for source, count in [("main.cpp", 1), ("model_header.hpp", 1), ("model.hpp", 8)]:
        assert ["-march=native" in line for line in commands if source in line] == [True] * count
    assert dict(os.environ) == before


def test_a_failed_compile_gives_the_message_and_caches_nothing(machine):
    fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.39.0")
    (machine / "c++.broken").touch()
    with pytest.raises(ToolchainError, match="cannot find -ltbb"):
        compile_program("a")
    assert not [p for p in (machine / "cache").rglob("*") if p.is_file() and p.suffix != ".lock"]
    (machine / "c++.broken").unlink()
    assert compile_program("a").path.read_text() == "built\n"


def test_doctor(machine, monkeypatch, capsys):
    monkeypatch.delenv("PGMKIT_NO_INSTALL")
    fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.30.0", "2.30.0")
    assert main(["doctor"]) == 1
    assert "older than 2.37" in capsys.readouterr().out
    fake_cmdstan(machine / ".cmdstan" / "cmdstan-2.39.0")
    assert main(["doctor", "--quick"]) == 0
    (machine / "c++.broken").touch()
    assert main(["doctor"]) == 2
    assert "cannot find -ltbb" in capsys.readouterr().err


def test_the_real_stanc_explains_a_bad_program():
    with pytest.raises(ToolchainError, match=r"(?s)line 1.*undeclared"):
        compile_program("model { undeclared ~ normal(0, 1); }")


def test_a_second_request_for_a_real_program_compiles_nothing(code, executable, capsys):
    capsys.readouterr()
    assert compile_program(code) == executable
    assert executable.parameters == ("x", "s", "p", "z")
    assert not capsys.readouterr().err
