"""Finds host and user names where the tools print them, and then replaces them everywhere."""

import re
import string
from collections.abc import Iterator, Sequence

from nodetriage.base.patterns import lazy
from nodetriage.facts.imex import PLACEHOLDER
from nodetriage.facts.node import Node
from nodetriage.parse.split.passages import passages
from nodetriage.redact.scrambler import HEX, Scrambler
from nodetriage.redact.vocabulary import is_known

_HOST = r"(?P<name>[A-Za-z0-9][\w-]{0,62}(?:\.[A-Za-z][\w-]{0,62}){0,8})"
_USER = r"(?P<name>[A-Za-z_][\w.-]{0,31})"
_PS_COLUMNS = r" +\d+ +(?:[\d.]+ +[\d.]+ +\d+ +\d+ +\S+ +\S+ +\S+|\d+ +\d+ +\S+ +\S+) +[\d:-]{4,} "
_HOST_PLACES = [
    lazy(place.replace("HOST", _HOST), re.MULTILINE)
    for place in (
        r"[\w.-]@HOST(?=:[~/]| ?[#$]| [^\]\n]{1,200}\][#$])",  # a prompt
        r"\b(?:ssh|scp|sftp) [^\n@]{0,80}\w@HOST",
        # syslog, with its date in any language, and the journal's other modes
        r"(?:(?:[^\s\d:-]\.? +\d\d?|\d\d? [^\s\d]+|日) [\d:]{8}(?:\.\d+)?|T[\d:.]{8,}[+Z-][\d:]*)"
        r" HOST [A-Za-z/][\w./-]*(?:\[\d+\])?: ",
        r"(?:\d\d:\d\d\S*(?: [A-Z]{3,4})?|\.\d{6}\]?) HOST (?:kernel|[\w./-]+\[\d+\]): ",
        r"""^"?\d{4}-\d\d-\d\d[T ][\d:.+Z-]{8,24}"?,"?(?=[a-z][\w.-]*\d)HOST"?,""",  # CSV
        r"^<\d+>1 \S+ HOST ",  # RFC 5424
        r"""(?i:["'](?:host(?:\.?name)?|node|nodename|instance|computer|server))\\*["']: ?\\*["']HOST""",
        r"""\b(?:host|node|instance|NodeList|BatchHost)=["']?HOST(?![\w/(-])""",
        r"^(?:ok|changed|fatal|failed|skipping): \[HOST[\] ]",  # Ansible
        r"(?:主机名?|节点名称?)[:\uff1a] *HOST",
        r"(?<![\w.:-])HOST:\d+:\d+ \[\d+\] ",  # NCCL
        r"\[(?![0-9a-f]{4}:|(?i:line):|\w+\.\w{1,3}:)HOST:\d{4,}(?: *:\d+(?::\d+)?)?\]",  # Open MPI and UCX
        r"\bPid +\d+ on +HOST",  # nccl-tests
        r"\bLinux (?!version )HOST \d+\.\d+",
        r"(?i:\b(?:(?:local|remote|peer) host|host[ _]?name|node[ _]?(?:name|addr|hostname))|[_-](?:addr|endpoint|host)"
        r"|_hostname|(?:^|[,{]) *\"?host)\\*\"? *[:=] *\\*\"?HOST(?![\w/(-]| [a-z]+ [a-z])",
        r"--(?:master.addr|rdzv.endpoint) +HOST",
        r"\b(?:tcp|etcd)://HOST|\bnfs: server (?P<other>\S+)",
        r"^HOST:/\S* +(?:on |/|\d|nfs)",  # an NFS export, as df and mount list it
        r"\b(?:srun|slurmstepd): error: HOST: task",
        r"^ *Node: +HOST(?:/|$)",
        r"^ *Name : HOST:\w|\(local to host (?P<other>[\w.-]+)\)",  # mdadm
        r"(?:\bRank=\d+ Node=|\(rank=\d+, node=')HOST",  # NVRx
    )
]
_USER_PLACES = [
    lazy(place.replace("USER", _USER), re.MULTILINE)
    for place in (
        r"(?<![\w.-])USER@[\w.-]+(?=:[~/]| ?[#$]| [^\]\n]{1,200}\][#$])",
        r"\b(?:ssh|scp|sftp) (?:[^\n@]{0,80} )?USER@",
        r"/(?:home\d?|[Uu]sers)/USER",
        r"(?i:\b(?:user(?:name|id)?|logname|sudo_user))\"?(?:=|\": ?\"|: +(?=\S+$))USER",
        r"\[USER@\d{4}-\d\d-\d\dT",  # who drained a Slurm node
        r"\b(?:for user|Accepted \w+ for) USER",
        rf"^USER{_PS_COLUMNS}",
        r"(?:\bsudo(?:\[\d+\])?: +(?=\S+ : )|\buid=\d+\(|--user(?:name)?[= ]"
        r"|\bcurl [^\n]{0,200}?-u |用户名?[:\uff1a] *)USER",
        r"\bSession \w+ of [Uu]ser USER",
    )
]
_IN_A_SENTENCE = lazy(
    r"\b(?:on|[Nn]odes?|[Hh]osts?|from|server|machine) ([a-z][a-z-]{3,40}\d[a-z\d-]{0,20})\b(?![._/(])"
)
_LISTED_HOST = lazy(r"\"([A-Za-z][\w.-]*):\d{2,5}\"")  # as in TF_CONFIG
_BETWEEN_PARTS = lazy(r"([._\[-])")
_NOBODY = {"root", "nobody", "user", "localhost", "hostname", "withheld", "none", "null", "unknown", "true", "false"}


def _parsed_hosts(node: Node) -> Iterator[str | None]:
    yield from (node.host.name, node.host.schedulers.slurm_node, node.host.schedulers.kubernetes_node)
    yield from (each.name for each in node.kubernetes.nodes)
    for member in node.imex.members if node.imex else ():
        yield from (member.host, member.address)
    yield from (host.rpartition("@")[2] for load in node.runs.loads for host in load.record.hosts)
    yield from (name for each in node.neighbours for name in (each.name, each.chassis))
    for job in node.jobs:
        yield from (line.host for line in (*(job.hostfile or ()), *((job.mpirun and job.mpirun.hosts) or ())))
        yield from _LISTED_HOST.findall(job.value("TF_CONFIG") or "")
    for document in (document for document in node.documents.values() if document.pasted):
        yield from (passage.host for passage in passages(document.whole or document))


def _is_name(name: str) -> bool:
    is_word = re.fullmatch(r"[\w.-]{2,}", name) and re.search("[A-Za-z]", name.partition(".")[0])
    return bool(is_word) and name.partition(".")[0].lower() not in _NOBODY and not PLACEHOLDER.match(name)


def letters(number: int) -> str:
    return (letters(number // 26 - 1) if number >= 26 else "") + string.ascii_lowercase[number % 26]


class Names:
    def __init__(self, texts: Sequence[str], nodes: Sequence[Node], scrambler: Scrambler) -> None:
        def found_at(places: list[re.Pattern[str]]) -> list[str]:
            return [each[each.lastgroup or 0] for place in places for text in texts for each in place.finditer(text)]

        self._scrambler = scrambler
        self._series: dict[str, list[str]] = {}
        self._stand_ins: dict[str, str] = {}
        self.hosts: dict[str, str] = {}
        self.users: dict[str, str] = {}
        self.only_in_place: set[str] = set()  # these are replaced only in places known to hold a name
        hosts = [*(name for node in nodes for name in _parsed_hosts(node) if name), *found_at(_HOST_PLACES)]
        named = {name: None for text in texts for name in _IN_A_SENTENCE.findall(text)}
        hosts += [name for name in named if not all(map(is_known, re.findall("[a-z]+", name)))]
        for host in filter(_is_name, dict.fromkeys(hosts)):
            short, _, domain = host.lower().partition(".")
            self.hosts[short] = self._stand_ins.setdefault(short, self._host(short))
            if "." in domain and "cluster.local" not in domain:
                self._stand_ins.setdefault(domain, f"domain{letters(len(self._stand_ins))}.example")
        for number, user in enumerate(filter(_is_name, dict.fromkeys(found_at(_USER_PLACES)))):
            self.users[user] = self._stand_ins.setdefault(user.lower(), f"user{letters(number)}")
        # A sentence may name another host of a series. `gpu` and `node` also number other things.
        stems = {stem for host in self.hosts if not is_known(stem := host.rstrip(string.digits)) and stem != host}
        others = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, stems))})\d+") if stems else None
        for host in dict.fromkeys(host for text in texts for host in others.findall(text.lower())) if others else ():
            self.hosts[host] = self._stand_ins.setdefault(host, self._host(host))
        self.plain_words = [name for name in self._stand_ins if re.fullmatch(r"[a-z]+\d?", name)]
        # One name is looked up for each word, since a job's log can name thousands of hosts.
        self._first_parts = {_BETWEEN_PARTS.split(name)[0] for name in self._stand_ins}
        self._most_parts = max((len(re.split("[._-]", name)) for name in self._stand_ins), default=0)

    def _host(self, name: str) -> str:
        """Make a host's pseudonym.

        Hosts of one series stay a series and keep their last number. A container id stays an id.
        """
        if re.fullmatch("[0-9a-f]{12}", name):
            return self._scrambler.text(name, (HEX,))
        stem = name.rstrip(string.digits)
        stems = self._series.setdefault(series := re.sub(r"\d+|(?<=-)[a-z]$", "", name), [])
        stems += [stem] * (stem not in stems)
        start = f"host{letters(list(self._series).index(series))}"
        start += f"-{stems.index(stem)}" + "-" * (stem != name) if stem != series else ""
        self._stand_ins.setdefault(f"{stem}[", f"{start}[")  # as in node[01-64]
        return start + name[len(stem) :]

    def replaced(self, text: str) -> str:
        for place in (*_HOST_PLACES, *_USER_PLACES) if self.only_in_place else ():
            text = place.sub(self._in_place, text)
        if text.strip().lower() in self.only_in_place:  # the whole of /proc/sys/kernel/hostname
            return self._stand_ins[text.strip().lower()] + "\n"
        return (
            re.sub(r"(?:\\[nt])|([^\W_](?:[\w.-]*)\[?)", self._word, text, flags=re.ASCII) if self._stand_ins else text
        )

    def _in_place(self, found: re.Match[str]) -> str:
        group = found.lastgroup or 0
        name, (start, end) = found[group].lower(), found.span(group)
        if name not in self.only_in_place:
            return found[0]
        return found.string[found.start() : start] + self._stand_ins[name] + found.string[end : found.end()]

    def _word(self, found: re.Match[str]) -> str:
        """Replace the names inside a word, as in dmesg-node01.log. The longest name wins."""
        word = found[0]
        if found[1] is None:
            return word
        if word.endswith("[") and word.lower() in self._stand_ins and found.string[found.end() :][:1].isdigit():
            return self._stand_ins[word.lower()]
        pieces, kept, at = _BETWEEN_PARTS.split(word), [], 0
        if self._first_parts.isdisjoint(map(str.lower, pieces)):
            return word
        while at < len(pieces):
            ends = range(min(len(pieces), at + 2 * self._most_parts - 1), at, -1)
            end = next((end for end in ends if self._stands_for("".join(pieces[at:end]))), None)
            kept.append(self._stand_ins["".join(pieces[at:end]).lower()] if end else pieces[at])
            at = end or at + 1
        return "".join(kept)

    def _stands_for(self, part: str) -> bool:
        """Whether this part is a name to replace. A plain word in capitals is not: a host called gpu1 is not GPU1."""
        name = part.lower()
        is_shouted = part.isupper() and name in self.plain_words
        return name in self._stand_ins and name not in self.only_in_place and not is_shouted and "[" not in name
