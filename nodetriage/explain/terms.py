"""Looks up a finding code, an Xid, an SXid, an Ascend error code, a variable, a vNPU template or an error line."""

import re
from collections.abc import Sequence

from nodetriage.base.errors import UsageError
from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.base.text import suggestion
from nodetriage.diagnose.finding import Code
from nodetriage.engine.plugins import installed
from nodetriage.engine.workbench import Triage, triage
from nodetriage.explain import vnpus
from nodetriage.explain.entry import Entry
from nodetriage.inputs.load import load_pastes
from nodetriage.knowledge import nvlink5, xids
from nodetriage.knowledge.catalogue import decoded
from nodetriage.knowledge.npu_errors import ADVICE, npu_errors
from nodetriage.knowledge.variables import Name, meanings, nccl_names

_ATC_OPTIONS = dict.fromkeys(("cluster_config", "enable_graph_parallel"), "cluster-config-not-given")
XID_CLASS = "class of an Xid"
_LINK_DOWN_XID = 149
_FATALITY = {
    "never": translatable("It is not fatal, and needs no action."),
    "possible": translatable("Its log line says whether it was fatal."),
    "always": translatable("It is always fatal."),
}


def look_up(words: Sequence[str]) -> list[Entry] | Triage:
    """Look up a term. An error line is diagnosed like any pasted text."""
    codes, wanted, line = installed().codes, "-".join(words).lower().partition(":")[0], " ".join(words)
    numbered = re.fullmatch(r"(s?xid|cuda)[-_ ]*(?:error-)?(\d{1,6})", wanted)
    if numbered and numbered[1] == "cuda":
        wanted = _code_of("cuda", numbered[2]) or wanted
    wanted = _code_of("cann", wanted.upper()) or _ATC_OPTIONS.get(wanted.strip("-").replace("-", "_"), wanted)
    if wanted in codes:
        return [of_code(codes[wanted])]
    if numbered and numbered[1] != "cuda":
        return [(_xid if numbered[1] == "xid" else _sxid)(int(numbered[2]))]
    if ascend := re.fullmatch(r"(?:0x)?([0-9a-f]{8})|dcmi-+(8\d{3})", wanted):
        return [_health_code(ascend[1].upper()) if ascend[1] else _dcmi_code(f"-{ascend[2]}")]
    if found := vnpus.entries("-".join(words)):
        return found
    if " " in line and (result := triage(load_pastes([line]))).report.findings:
        return result
    if name := _variables().get(variable := words[0].lstrip("$").partition("=")[0].upper()):
        return [of_variable(name)]
    is_variable = "_" in variable and not wanted.startswith("vir")
    close = (
        suggestion(variable, _variables().values()) if is_variable else suggestion(words[0], [*codes, *vnpus.names()])
    )
    raise UsageError(
        tr(
            "{line} is not a finding code, an Xid, a variable or an error that nodetriage knows.{close} "
            "`nodetriage explain` lists the codes.",
            line=line,
            close=close,
        )
    )


def known_terms() -> list[str]:
    return [*_variables().values(), *vnpus.names(), *installed().codes]


def _code_of(table: str, number: str) -> str | None:
    """The finding for a number in a job's log, such as CUDA's 802, or CANN's EI0006 and 507015."""
    row = decoded(table, number)
    return row.code if row and number in row.numbers else None


def of_code(code: Code) -> Entry:
    return Entry.of(
        f"{code.name}: {tr(code.summary)}",
        Means=tr(code.explanation),
        Do=tr(code.advice),
        Fix=code.fix and f"nodetriage fix --only {code.fix}",
        Usually=tr(
            "{severity}; owner: {owner}; {drain}",
            severity=tr(code.severity),
            owner=tr(code.owner),
            drain=tr("drain the node") if code.drain else tr("no need to drain"),
        ),
        Source=code.source,
    )


def _health_code(code: str) -> Entry:
    if (entry := npu_errors().health.get(code)) is None:
        raise UsageError(
            tr(
                "{code} is not among the Ascend health codes that nodetriage knows; `npu-smi info -t health` "
                "describes it",
                code=code,
            )
        )
    return Entry.of(
        tr("Ascend health code {code}: {meaning}", code=code, meaning=tr(entry.meaning)),
        Do=tr(ADVICE[entry.action]),
        Source=npu_errors().source,
    )


def _dcmi_code(code: str) -> Entry:
    if (meaning := npu_errors().dcmi.get(code)) is None:
        raise UsageError(tr("{code} is not among the DCMI codes that nodetriage knows", code=code))
    return Entry.of(f"DCMI {code}: {tr(meaning)}", Source="hicann/driver, dcmi_interface_api.h")


def _variables() -> dict[str, str]:
    return {name.upper(): name for name in (*nccl_names(), *meanings())}


def of_variable(name: str) -> Entry:
    meaning, entry = meanings().get(name), nccl_names().get(name, Name())
    releases = " ".join(
        f"{word} {release}" for word, release in ((tr("from"), entry.since), (tr("up to"), entry.until)) if release
    )
    return Entry.of(
        name,
        Means=tr(meaning.means) if meaning else None,
        Read_by=f"{tr(entry.reader)} {releases}".strip() + tr("; its manual does not list it") * entry.hidden,
        Type=entry.type,
        Default=entry.default,
        Now=entry.replaced_by,
        Source=tr(meaning.source) if meaning else tr(entry.source),
    )


def _xid(code: int) -> Entry:
    if (entry := xids.xid(code)) is None:
        raise UsageError(
            tr(
                "Xid {code} is not in the public catalog, which runs from 1 to {other_code}",
                code=code,
                other_code=xids.xid_catalog().xid[-1].code,
            )
        )
    advice = (
        tr("Restart the program, and look for its bug: the GPU is healthy.")
        if entry.kind == "application"
        else tr(xids.ADVICE[entry.action])
    )
    return Entry.of(
        f"Xid {code}: {tr(entry.meaning)}",
        Class=tr(in_sense(XID_CLASS, entry.kind)),
        Do=advice,
        Subcodes=_subcodes() if code == _LINK_DOWN_XID else None,
        Source=xids.xid_catalog().source,
    )


def _subcodes() -> list[str]:
    rows = (f"{', '.join(map(str, row.subcodes))}: {tr(row.meaning)}" for row in nvlink5.table().link_down)
    return [tr("Bits 20 to 25 of the line's first word say why a link went down."), *rows]


def _sxid(code: int) -> Entry:
    if (entry := xids.sxid(code)) is None:
        raise UsageError(
            tr("SXid {code} is not in the public catalog; its log line says whether it was fatal", code=code)
        )
    cure = (
        ""
        if entry.fatality == "never"
        else tr(" After a fatal one, run `nodetriage fix --only fabricmanager-restart`.")
    )
    advice = tr(_FATALITY[entry.fatality]) + cure
    return Entry.of(f"SXid {code}: {tr(entry.meaning)}", Do=advice, Source=xids.sxid_catalog().source)
