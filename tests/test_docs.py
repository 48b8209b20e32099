"""The Python examples of the README and the docs run, in order, page by page.

A block with `>>>` is a doctest. One whose fence says `python no-run` is left out, and one that
says `python heavy` is run by a test of that mark.
"""

import doctest
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from oracle import ROOT

BLOCK = re.compile(r"^( *)```python *\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code = re.sub(rf"(?m)^{block[1]}", "", block[2])
        line = text.count("\n", 0, block.start(2))
        if ">>>" in code:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), line)
            report = []
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            result = runner.run(test, out=report.append, clear_globs=False)
            assert not result.failed, "".join(report)
            names = test.globs
        else:
            exec(compile("\n" * line + code, str(page), "exec"), names)


README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_readme_needs_no_checkout_and_shows_real_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(block[2] for block in BLOCK.finditer(README)), {})
    command, output = re.search(r"```console\n\$ (.*?)\n(.*?)```", README, re.DOTALL).groups()
    words = [sys.executable, "-X", "utf8", "-m", *shlex.split(command)]
    assert subprocess.check_output(words, encoding="utf-8") == output


def test_the_readme_has_no_link_that_would_break_on_pypi():
    assert not re.findall(r"\]\((?!https://).*?\)", README)
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert set(re.findall(r"docs/[\w-]+\.md", README)) == pages
