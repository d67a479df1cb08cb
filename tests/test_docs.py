"""The manual's examples run, its links lead somewhere, and its commands exist."""

import re
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from pgmkit.cli import main
from pgmkit.studies.programs import programs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PGMKIT_DATA", raising=False)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def commands(program):
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    return sorted(set(re.findall(rf"(?:^|`){program} ([a-z]+)", "\n".join(_code(text)), re.M)))


def _code(text):
    return re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M) + re.findall(r"`[^`\n]+`", text)


@pytest.mark.parametrize("target", [name for name in commands("make") if name != "build"])
def test_make_targets_exist(target):
    subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True, capture_output=True)


@pytest.mark.parametrize("command", commands("pgmkit"))
def test_commands_exist(command):
    with pytest.raises(SystemExit) as ended:
        main([command, "--help"])
    assert ended.value.code == 0


def test_the_readable_programs_are_current():
    written = {path.name: path.read_text("utf-8") for path in (ROOT / "stan/models").glob("*.stan")}
    assert written == programs(), "run `make stan`"
