"""The manual's commands, examples and links."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from brainrl import cli
from brainrl.imaging.synthetic.phantom import phantom_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_every_command_and_option_exists():
    lines = [
        line
        for page in PAGES
        for line in re.findall(r"(?:^ {4}|`)brainrl ([^`#\n]+)", text(page), re.MULTILINE)
    ]
    assert len(lines) > 50
    whole = cli.all_commands()
    for line in lines:
        commands = [whole]
        for word in line.split():
            if not re.fullmatch(r"[a-z|]+", word) or not hasattr(commands[0], "commands"):
                break
            commands = [command.commands[name] for command in commands for name in word.split("|")]
        known = {name for command in commands for parameter in command.params for name in parameter.opts}
        assert set(re.findall(r"--[\w-]+", line)) <= {"--help", *known}, line


def test_the_tutorial_runs(tmp_path, monkeypatch, brainrl_command):
    monkeypatch.chdir(tmp_path)
    with_synthetic_data = text(ROOT / "docs/tutorial.md").partition("## The hippocampus")[0]
    for line in re.findall(r"^ {4}([a-z].*)", with_synthetic_data, re.MULTILINE):
        if line.startswith("brainrl"):
            status, _, errors = brainrl_command(*shlex.split(line)[1:])
            assert status == 0, f"{line}: {errors}"
        else:
            subprocess.run(line, shell=True, check=True)
    assert (tmp_path / "with-my-model" / "report.html").is_file()


def test_the_python_examples_run(tmp_path, monkeypatch, save_case):
    monkeypatch.chdir(tmp_path)
    for folder in ("DATA", "cases"):
        save_case(tmp_path / folder / "case1", *phantom_study(0, sequences=("flair",), spacing_mm=2))
    examples = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", text(page), re.DOTALL)]
    outside_slicer = [code for code in examples if "Logic()" not in code]
    assert len(outside_slicer) > 4
    for code in outside_slicer:
        exec(code, {})
