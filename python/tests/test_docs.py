"""Every block of Python in the README and in `docs` runs, and its comments say what is true.

A page's blocks share their names. A comment that starts with `->` is the value of its line, and one after
`print` is what that prints. Either may end in `...`, and is then only the start.
"""

import ast
import doctest
import re
from contextlib import ExitStack

import dask.distributed
import pytest
from conftest import EXAMPLES, ROOT

import sumout

BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")] if BLOCK.search(page.read_text("utf-8"))
]


def run(block, names, capsys):
    """Returns how many comments were checked."""
    lines, checked = block.splitlines(), 0
    for statement in ast.parse(block).body:
        code, comment = ast.unparse(statement), lines[statement.end_lineno - 1].partition("  # ")[2]
        capsys.readouterr()
        if comment.startswith("-> "):
            found, shown = repr(eval(code, names)), comment.removeprefix("-> ")
        else:
            exec(code, names)
            if not (comment and code.startswith("print(")):
                continue
            found, shown = capsys.readouterr().out.strip(), comment
        assert found.startswith(shown[:-3]) if shown.endswith("...") else found == shown, code
        checked += 1
    return checked


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    client, names = dask.distributed.Client, {}
    with ExitStack() as stack:
        # Whatever scheduler an example names, it gets one inside this process.
        local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
        monkeypatch.setattr(dask.distributed, "Client", lambda *_: stack.enter_context(client(**local)))
        checked = sum(run(block, names, capsys) for block in BLOCK.findall(page.read_text("utf-8")))
    assert checked > 0 or page.name not in ("README.md", "python.md")


@pytest.mark.parametrize("block", ["1 + 1  # -> 3", "10  # -> 1", "print(2)  # 3"])
def test_a_false_comment_is_found(block, capsys):
    with pytest.raises(AssertionError):
        run(block, {}, capsys)


def test_the_package_s_own_example():
    assert doctest.testmod(sumout) == (0, 4)
