"""Loads `--profile` and `--baseline` into one Profile. They are layers: baselines, then profiles, and a later one wins.

The engine is imported only where it is needed, since the TUI paints before it has loaded.
"""

import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field, structs

from nodetriage import knowledge
from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import suggestion
from nodetriage.engine.site_signatures import load_site_signatures
from nodetriage.inputs.settings_files import read_settings
from nodetriage.knowledge.profile import (
    Expect,
    HostSilence,
    JobProfile,
    LoadProfile,
    Profile,
    Silence,
    default_thresholds,
)

_BUNDLED = Path(knowledge.__file__).parent / "profiles"
_MAX_WINDOW_MINUTES = 1440


class _Silence(Silence, frozen=True):
    hosts: str | list[str] | None = None


class _Job(Struct, forbid_unknown_fields=True):
    plugin: bool | None = None  # None leaves an earlier layer's value as it is
    variables: dict[str, str | int] = {}


class _File(Struct, forbid_unknown_fields=True):
    description: str = ""
    signatures: list[str] = []
    expect: Expect = field(default_factory=Expect)
    thresholds: dict[str, float] = {}
    silence: list[_Silence] = []
    job: _Job = field(default_factory=_Job)
    load: LoadProfile = field(default_factory=LoadProfile)


def load_profile(
    names: str | Sequence[str] | None, baselines: str | Sequence[str] | None, signatures: Sequence[str] = ()
) -> Profile:
    """Load the profile, and the site's signature files too, since silences may name their codes."""
    files = [(name, _read(name)) for name in _several(names)]
    # If two signatures match a line the first wins, so the last layer's go first.
    beside_profiles = [Path(name).parent / each for name, file in reversed(files) for each in file.signatures]
    load_site_signatures([*map(Path, signatures), *beside_profiles])
    silences = [silence for name, file in files for silence in _silences(file, name)]
    layers = [
        (each, tr("the baseline {name}", name=name)) for name in _several(baselines) for each in _expect_from(name)
    ]
    layers += [(each, tr("the profile {name}", name=name)) for name, file in files for each in (file.expect, file.load)]
    expected: dict[type, dict[str, Any]] = {Expect: {}, LoadProfile: {}}
    origins = {}
    for section, origin in layers:
        for key, value in structs.asdict(section).items():
            if value is not None:
                expected[type(section)][key], origins[key] = value, origin
    thresholds = {key: value for _, file in files for key, value in file.thresholds.items()}
    job = JobProfile(
        next((file.job.plugin for _, file in reversed(files) if file.job.plugin is not None), False),
        {key: value for _, file in files for key, value in file.job.variables.items()},
    )
    load = LoadProfile(**expected[LoadProfile])
    return Profile(Expect(**expected[Expect]), origins, thresholds, list(dict.fromkeys(silences)), job, load)


def _several(names: str | Sequence[str] | None) -> list[str]:
    return [name for name in ([names] if isinstance(names, str) else names or ()) if name]


def _expect_from(baseline: str) -> tuple[Expect, LoadProfile]:
    from nodetriage.engine.workbench import examine
    from nodetriage.inputs.load import load_inputs
    from nodetriage.probes.host.expectations import observed
    from nodetriage.probes.runs.expected_bandwidth import reached

    node = examine(load_inputs([baseline])).node
    if not node.whole:
        raise UsageError(
            tr(
                "--baseline {baseline}: this is not a recording of a node. Make one with `nodetriage record`.",
                baseline=baseline,
            )
        )
    if gap := next(node.gaps("gpu", "npu", "pci", "rdma", "network"), None):
        raise UsageError(tr("--baseline {baseline}: this recording is not complete: {gap}", baseline=baseline, gap=gap))
    # Only what all of its devices agree on can be expected of each device.
    unanimous = {key: {reading.value for reading in readings} for key, readings in observed(node).items()}
    values: dict[str, Any] = {key: found.pop() for key, found in unanimous.items() if len(found) == 1}
    values |= {key: glob.escape(value) for key, value in values.items() if isinstance(value, str)}
    return Expect(**values), reached(node)


def _read(name: str) -> _File:
    bundled = sorted(path.stem for path in _BUNDLED.glob("*.toml"))
    path = _BUNDLED / f"{name}.toml" if name in bundled else Path(name)
    hint = tr(".{suggestion} Bundled: {bundled}", suggestion=suggestion(name, bundled), bundled=", ".join(bundled))
    text = read_settings(path, f"--profile {name}", if_unopened=hint)
    try:
        table = msgspec.toml.decode(text)
        if not table:
            raise ValueError(tr("the file is empty"))
        _check_keys(table)
        profile = msgspec.convert(table, _File)
        _check_values(profile)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise UsageError(f"--profile {name}: {_explain(str(error))}") from error
    return profile


def _check_keys(table: dict[str, Any]) -> None:
    sections = {
        "expect": Expect.__struct_fields__,
        "thresholds": tuple(default_thresholds()),
        "silence": _Silence.__struct_fields__,
        "job": JobProfile.__struct_fields__,
        "load": LoadProfile.__struct_fields__,
    }

    def check(keys: Iterable[str], known: Iterable[str], prefix: str) -> None:
        for key in (key for key in keys if key not in known):
            home = next((section for section, fields in sections.items() if key in fields), None)
            hint = (
                tr(" It belongs under [{home}].", home=home)
                if home
                else suggestion(key, known) or tr(" There are: {known}", known=", ".join(known))
            )
            raise ValueError(tr("{prefix}{key} is not a key of a profile.{hint}", prefix=prefix, key=key, hint=hint))

    check(table, _File.__struct_fields__, "")
    for section, known in sections.items():
        content = table.get(section, [])
        for entry in content if isinstance(content, list) else [content]:
            check(entry if isinstance(entry, dict) else (), known, f"{section}.")
    for key, value in table["thresholds"].items() if isinstance(table.get("thresholds"), dict) else ():
        limit = _MAX_WINDOW_MINUTES if key == "window_minutes" else float("inf")
        if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 < value <= limit:
            raise ValueError(
                tr("thresholds.{key} must be a number above 0", key=key)
                + tr(", up to {limit}", limit=limit) * (key == "window_minutes")
            )


def _check_values(profile: _File) -> None:
    for name in profile.job.variables:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(tr("job.variables: {name} is not the name of a variable", name=name))


def _silences(profile: _File, name: str) -> Iterator[Silence]:
    if not profile.silence:
        return
    from nodetriage.engine.plugins import installed

    codes = installed().codes
    for number, entry in enumerate(profile.silence):
        where = f"--profile {name}: silence[{number}]"
        if entry.code not in codes:
            raise UsageError(
                tr(
                    "{where}.code: {code} is not a finding code.{suggestion}",
                    where=where,
                    code=entry.code,
                    suggestion=suggestion(entry.code, codes),
                )
            )
        common = (entry.code, entry.reason, entry.until, entry.component)
        yield Silence(*common) if entry.hosts is None else HostSilence(*common, *_hosts(entry.hosts, f"{where}.hosts"))


def _hosts(written: str | list[str], where: str) -> tuple[frozenset[str], tuple[str, ...]]:
    """Return the host names that a silence's node sets expand to, and its shell patterns."""
    from nodetriage.inputs.hosts import expand

    words = [word for each in _several(written) for word in each.lower().split()]
    if not words:
        raise UsageError(
            tr("{where}: no host is named. Leave the key out to silence the finding on every host.", where=where)
        )
    # A comma separates names, except inside brackets.
    parts = [part for word in words for part in re.findall(r"(?:[^,\[]|\[[^\]]*\]?)+", word)]
    patterns = tuple(part for part in parts if "*" in part or "?" in part)
    if mixed := next((each for each in patterns if "[" in each), None):
        raise UsageError(
            tr(
                "{where}: {mixed} mixes a node set with a pattern. Use either brackets, or * and ?.",
                where=where,
                mixed=mixed,
            )
        )
    sets = [word for word in (parts if patterns else words) if word not in patterns]
    return frozenset(host for each in sets for host in expand(each, where, groups=False)), patterns


def _explain(message: str) -> str:
    """Reword msgspec's message, with the key before it and a hint after it."""
    message = message.replace(" | null", "")
    problem, _, key = message.partition(" - at `$.")
    hints = {
        "Expected `str`": tr("Put it in quotes."),
        "got `str`": tr("Leave out the quotes and any unit."),
        "until": tr("Write a date, as in until = {isoformat}.", isoformat=date.today().isoformat()),
        "Expected `array`": tr("Write [[silence]], with two brackets."),
        "].hosts": tr('Write names in quotes, as in hosts = ["gpu-[01-04]", "login*"].'),
        "`$.signatures`": tr('Write a list, as in signatures = ["site.toml"].'),
    }
    hint = next((hint for sign, hint in reversed(hints.items()) if sign in message), "")
    return f"{key.rstrip('`')}: {problem}. {hint}".removeprefix(": ").strip()
