"""Execute this folder's notebooks, or those named, into results/notebooks/."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).resolve().parent
OUTPUT = FOLDER.parent / "results" / "notebooks"


def run(source: Path) -> None:
    """A notebook that fails is kept too, as far as it ran. Its own files land beside it."""
    notebook = nbformat.read(source, as_version=4)
    try:
        NotebookClient(notebook, timeout=None, resources={"metadata": {"path": OUTPUT}}).execute()
    finally:
        nbformat.write(notebook, OUTPUT / source.name)


if __name__ == "__main__":
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for path in [Path(name) for name in sys.argv[1:]] or sorted(FOLDER.glob("*.ipynb")):
        print(f"running {path.name}", flush=True)
        run(path)
    print(f"The executed notebooks are in {OUTPUT}.")
