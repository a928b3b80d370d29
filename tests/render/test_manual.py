"""The manual shows what the program prints, names what exists, and has no broken link."""

import ast
import inspect
import re
from functools import cache
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from nodetriage import api
from nodetriage.probes import ranks
from tests import manual
from tests.standin.node import PROJECT

TEXTS = {str(page.relative_to(PROJECT)): page.read_text(encoding="utf-8") for page in manual.PAGES}
del TEXTS["docs/findings.md"]  # generated, long, and without links
TASKS = ["node", "hung-job", "preflight", "fixing", "ascend", "fleet", "automation", "extending"]
REWRITE = "run `python -m tests.manual`"


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def anchors(page):
    """As GitHub makes them from the headings."""
    titles = [title.content for token, title in pairwise(tokens(page)) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    addresses = [each.attrs.get("href") or each.attrs["src"] for each in inline(page, "link_open", "image")]
    return [MarkdownIt().normalizeLinkText(each) for each in addresses if not each.startswith("https://")]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = (page.parent / path).resolve() if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.system
@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if manual.SESSION.search(text)])
def test_a_page_shows_the_real_output(name):
    assert TEXTS[name] == manual.with_real_output(TEXTS[name]), REWRITE


@pytest.mark.parametrize("name", ["README.md", "README.zh-CN.md", *(f"docs/{task}.md" for task in TASKS)])
def test_a_task_starts_with_a_command_and_its_output(name):
    opening = manual.SESSION.search(TEXTS[name].partition("\n## ")[0])[0]
    assert re.search(r"^\$ .*nodetriage .*\n[^$]", opening, re.MULTILINE)


@pytest.mark.parametrize("name", TEXTS)
def test_every_link_resolves(name):
    assert [link for link in links(PROJECT / name) if not resolves(PROJECT / name, link)] == []


def test_the_readme_links_to_every_page():
    linked = {link.partition("#")[0] for link in links(PROJECT / "README.md")}
    assert set(TEXTS) - linked == {"README.md"}


def test_the_pages_that_the_source_names_exist():
    files = [path for folder in ("nodetriage", "probes", "fixes", "tui") for path in (PROJECT / folder).rglob("*.py")]
    files += [path for path in (PROJECT / "deploy").rglob("*") if path.is_file()]
    named = {name for path in files for name in re.findall(r"\bdocs/[a-z0-9/-]+\.md", path.read_text("utf-8"))}
    assert named
    assert [name for name in named if not (PROJECT / name).exists()] == []


def test_the_table_of_each_runbook_is_current():
    page = manual.RUNBOOKS_PAGE.read_text(encoding="utf-8")
    assert page == manual.with_runbook_steps(page), REWRITE


def test_it_lists_every_field_of_a_node_with_its_type():
    (definition,) = ast.parse(inspect.getsource(api.Node)).body
    fields = [each for each in definition.body if isinstance(each, ast.AnnAssign)]
    types = {each.target.id: ast.unparse(each.annotation).strip("'").replace("|", r"\|") for each in fields}
    page = TEXTS["docs/reference/node-fields.md"].partition("## Properties and methods")[0]
    assert dict(re.findall(r"^\| `(\w+)` \| `(.*?)` \| \w", page, re.MULTILINE)) == types


def test_it_lists_every_property_and_method_of_a_node():
    section = TEXTS["docs/reference/node-fields.md"].partition("## Properties and methods")[2]
    listed = re.findall(r"`(\w+)", " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)))
    assert set(listed) == {name for name in vars(api.Node) if not name.startswith("_")} - {*api.Node.__struct_fields__}


def test_it_lists_the_whole_api():
    section = TEXTS["docs/extending.md"].partition("## The public API")[2]
    assert set(re.findall(r"`(\w+)`", section)) == set(api.__all__)


def test_it_lists_every_way_to_name_a_culprit():
    section = TEXTS["docs/reference/ranks.md"].partition("## How the culprit is chosen")[2].partition("\n## ")[0]
    assert set(re.findall(r"`([a-z-]+)`", section)) == {code.name for code in ranks.CODES}
