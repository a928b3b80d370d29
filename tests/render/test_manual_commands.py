"""The real command line accepts every command in the manual: its options and choices, and what they name."""

import re
import runpy
import shlex
from itertools import takewhile

import click
import pytest
from markdown_it import MarkdownIt

from nodetriage.base.errors import UsageError
from nodetriage.cli.main import nodetriage
from nodetriage.cli.speech import with_lang_option
from nodetriage.engine.plugin_calls import CALLS
from nodetriage.engine.plugins import installed
from nodetriage.engine.profiles import load_profile
from nodetriage.engine.workbench import select_probes
from nodetriage.explain.terms import look_up
from nodetriage.fixtures import fixture_names
from tests import manual
from tests.standin.node import PROJECT

PAGES = {str(page.relative_to(PROJECT)): page for page in manual.PAGES}
COMMANDS = nodetriage.list_commands(click.Context(nodetriage))
(EXAMPLE_PROBE,) = runpy.run_path(str(PROJECT / "examples/hold_plugin/nodetriage_hold.py"))["PLUGIN"].probes
# The manual writes what the reader must fill in with capitals.
PLACEHOLDERS = {
    "COMMAND": "check",
    "FIXTURE": "h800-healthy",
    "FIX": "reboot",
    "TERM": "xid 79",
    "CODE": "xid 79",
    "NAME": "NCCL_DEBUG",
    **dict.fromkeys(("N", "ID", "PID", "SECONDS"), "1"),
}
# The program's name where a shell would run it, or inside sudo "$(command -v nodetriage)".
CALL = re.compile(r'(?:^|\| )(?:\w+=\S+ |sudo |ssh -t \S+ )*(?:\./|"\$\(command -v )?nodetriage(?:\)")?( .*|$)')
# A sentence may leave out the program's name, as in `fleet compare`.
SHORT = re.compile(rf"(?:{'|'.join(COMMANDS)}) .*")


@pytest.fixture(autouse=True)
def same_deadline_afterwards(monkeypatch):
    """Parsing --deadline sets it."""
    monkeypatch.setattr(CALLS, "deadline", CALLS.deadline)


def commands_in(text):
    """Yield each command's arguments, and whether it must be complete: a sentence may only name a command."""
    for token in MarkdownIt().enable("table").parse(text):
        if token.info in ("sh", "console"):
            lines = token.content.replace("\\\n", " ").splitlines()
            typed = lines if token.info == "sh" else [line[2:] for line in lines if line.startswith("$ ")]
            yield from ((found[1], True) for found in map(CALL.search, typed) if found)
        for code in (each.content for each in token.children or () if each.type == "code_inline"):
            if found := CALL.search(code):
                yield found[1], False
            elif SHORT.fullmatch(code):
                yield code, False


def spelled_out(line):
    """Yield the words up to a pipe or a redirection, once for each alternative in `bench rdma|nccl`."""
    if choices := re.search(r"[\w-]+(\|[\w-]+)+", line):
        for choice in choices[0].split("|"):
            yield from spelled_out(line.replace(choices[0], choice))
        return
    words = takewhile(lambda word: word not in ("|", ">"), shlex.split(line, comments=True))
    yield [PLACEHOLDERS.get(word.strip("[]"), word) for word in words]


def parsed(words):
    """Return the context of the innermost command, which is parsed but not run."""
    context = with_lang_option(nodetriage).make_context("nodetriage", words)
    while isinstance(context.command, click.Group) and (rest := [*context._protected_args, *context.args]):
        name, command, rest = context.command.resolve_command(context, rest)
        context = command.make_context(name, rest, context)
    return context


def require(names, known):
    if unknown := set(names) - set(known):
        raise UsageError(f"{unknown} does not exist")


def check_names(context):
    given = context.params
    inputs = [each for name in ("inputs", "a", "b") for each in as_list(given.get(name))]
    require((each.removeprefix("fixture:") for each in inputs if each.startswith("fixture:")), fixture_names())
    load_profile([name for name in given.get("profile", ()) if name.islower() and "." not in name], None)
    match context.command_path.split()[1:]:
        case ["check"]:
            select_probes([name for name in given["only"] if name != EXAMPLE_PROBE.id], given["skip"])
        case ["fix"]:
            require(given["only"], (fix.id for fix in installed().fixes))
        case ["demo"]:
            require(as_list(given["name"]), fixture_names())
        case ["explain"] if given["term"] not in ((), (EXAMPLE_PROBE.codes[0].name,)):
            look_up(given["term"])


def as_list(value):
    return [value] if isinstance(value, str) else list(value or ())


def refusals(text):
    for line, is_complete in dict.fromkeys(commands_in(text)):
        for words in spelled_out(line):
            try:
                check_names(parsed(words))
            except click.exceptions.Exit:  # --help
                continue
            except (click.MissingParameter, click.exceptions.NoArgsIsHelpError) as error:
                if is_complete:
                    yield f"{line}: {error.format_message()}"
            except (click.UsageError, UsageError) as error:
                yield f"{line}: {error}"


def options_of(command):
    context = click.Context(with_lang_option(command))
    yield from (name for option in command.get_params(context) for name in option.opts)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from options_of(command.get_command(context, name))


@pytest.mark.parametrize("name", PAGES)
def test_every_command_of_a_page_is_accepted(name):
    assert list(refusals(PAGES[name].read_text(encoding="utf-8"))) == []


def test_every_option_in_a_table_of_options_exists():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES.values())
    tables = "".join(re.findall(r"^\| Option \|.*\n((?:\|.*\n)+)", text, re.MULTILINE))
    listed = set(re.findall(r"`(-[\w-]+)", " ".join(re.findall(r"^\| (.*?) \| ", tables, re.MULTILINE))))
    assert listed
    assert listed - set(options_of(nodetriage)) == set()


@pytest.mark.parametrize(
    "text",
    [
        "`nodetriage inspect`",
        "`sudo nodetriage check --quick`",
        '`sudo "$(command -v nodetriage)" check -q`',
        "`cat log | nodetriage check - --format yaml`",
        "`NODETRIAGE_LANG=zh nodetriage check --only gpu.p2p,gpu.peers`",
        "`nodetriage fix --only gpu-restart`",
        "`nodetriage check --profile h900`",
        "`nodetriage demo h900-healthy`",
        "`nodetriage diff fixture:h800-healthy fixture:h900-healthy`",
        "`nodetriage explain no-such-code`",
        "`nodetriage bench rdma|tcp`",
        "`fleet --tui`",
        "```sh\nnodetriage ticket   # without -o\n```",
        "```sh\nnodetriage check \\\n    --pid first\n```",
        "```console\n$ nodetriage env fixture:h900-healthy\n```",
    ],
)
def test_a_wrong_command_is_noticed(text):
    assert len(list(refusals(text))) == 1
