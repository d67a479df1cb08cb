"""CmdStan: finding it, compiling programs with it and running them."""

from pgmkit.stan_backend.compiling import Executable, compile_program
from pgmkit.stan_backend.files import Output
from pgmkit.stan_backend.processes import as_finished, terminate_as_interrupt
from pgmkit.stan_backend.session import Session
from pgmkit.stan_backend.toolchain import Toolchain, find_toolchain

__all__ = [
    "Executable",
    "Output",
    "Session",
    "Toolchain",
    "as_finished",
    "compile_program",
    "find_toolchain",
    "terminate_as_interrupt",
]
