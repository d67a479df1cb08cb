"""Check CmdStan and its compiler, and explain what is broken.

Lists each CmdStan that pgmkit can see, then compiles and samples a tiny program with the first
that works. Installs nothing unless asked.
"""

import argparse
import shutil
import tempfile
import uuid
from pathlib import Path

from pgmkit.errors import ToolchainError
from pgmkit.paths import cache_dir


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--install", action="store_true", help="install CmdStan if none works")
    parser.add_argument("--quick", action="store_true", help="skip the trial compilation")


def run(arguments: argparse.Namespace) -> int:
    from pgmkit.stan_backend import find_toolchain
    from pgmkit.stan_backend.toolchain import INSTALLED, installing_is_forbidden

    print(f"cache: {_with_free_space(cache_dir())}")
    print(f"temporary files: {_with_free_space(Path(tempfile.gettempdir()))}")
    if not _list_candidates() and not arguments.install and not installing_is_forbidden():
        print(
            f"No working CmdStan yet. The first fit installs CmdStan {INSTALLED}; "
            "`pgmkit doctor --install` does it now."
        )
        return 1
    toolchain = find_toolchain()
    print(f"using: {toolchain.home}", flush=True)
    if not arguments.quick:
        _try_a_program()
        print("ok: a trial program compiled and ran")
    return 0


def _list_candidates() -> bool:
    """Says whether any of them has all its parts."""
    from pgmkit.stan_backend.toolchain import candidates, inspect

    usable = False
    for origin, home in candidates():
        try:
            toolchain = inspect(home)
        except ToolchainError as error:
            print(f"{origin}: unusable. {error}")
        else:
            usable = True
            compiler = toolchain.compiler or "the system's compiler"
            print(f"{origin}: CmdStan {toolchain.version} in {home}, with {compiler}")
    return usable


def _try_a_program() -> None:
    from pgmkit.stan_backend import Session, compile_program

    # The comment makes it new, since an executable from the cache says nothing of the compiler.
    code = f"// {uuid.uuid4()}\nparameters {{ real x; }} model {{ x ~ std_normal(); }}"
    try:
        executable = compile_program(code)
    except ToolchainError as error:
        raise ToolchainError(
            f"{error}\n\nThe trial program is valid, so the fault is in the toolchain or the "
            "cache. If this CmdStan is yours, repair it or move it out of pgmkit's sight (unset "
            "CMDSTAN), and pgmkit installs its own. If it is in pgmkit's cache, delete the cache."
        ) from error
    try:
        with Session(executable, {}) as stan:
            stan.nuts({}, seed=1, warmup=20, draws=20)
    finally:
        shutil.rmtree(executable.path.parent)


def _with_free_space(folder: Path) -> str:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    return f"{folder} ({shutil.disk_usage(existing).free / 1e9:,.1f} GB free)"
