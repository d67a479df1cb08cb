"""`python fetch.py SPEC PREFIX` installs a conda-forge package and what it needs.

It runs as a process of its own, which Ctrl-C can end and no notebook's event loop can disturb.
"""

import asyncio
import sys


async def fetch(spec: str, prefix: str) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    sys.tracebacklimit = 0
    asyncio.run(fetch(*sys.argv[1:]))
