"""Replaces the names of pods, images, namespaces, jobs, domains and folders.

They are replaced word by word, so `ascend-device-plugin-x7kqp` is still the plugin, and a pod's name still starts with
its job's.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.node import Node
from nodetriage.redact.names import letters
from nodetriage.redact.vocabulary import is_common, is_known

_OBJECT = r"(?P<name>[a-z0-9][a-z0-9.-]{1,252})(?![\w(])"
_IMAGE = r"(?P<name>[\w][\w.#/:+-]{1,300})"
_IS = r"""\\*["']?[ \t]*[:=][ \t]*\\*["']?"""
_KINDS = r"(?:pod|\w{0,9}job|deploy(?:ment)?|(?:stateful|daemon|replica)set|podgroup|secret|configmap|pvc)s?"
_PLACES = {
    translatable("pod name"): (
        rf"(?i:\b(?:k8s[._])?pod(?:[._]?name)?|[._]pod(?:_name)?|generateName|claimName|secretName|job-name){_IS}(?:[a-z0-9-]+/)?OBJECT",
        rf"(?i:\b{_KINDS})(?:\.[a-z.]+)?(?:/| \\*[\"'](?:[a-z0-9-]+/)?)OBJECT",
        r"\b[Pp]od (?:[a-z0-9-]+/|(?=[a-z0-9]+-))OBJECT",
        r"^Name: +OBJECT$(?=(?:\n.*){0,3}\nNamespace:)",
        r"""\bmetadata"?:\s*\{?(?:\s*"?(?!name\b)\w+"?: .*\n){0,6}\s*"?name"?: *["']?OBJECT""",
        rf"\bkubectl (?:-\S+ \S+ )*(?:logs|exec|attach|(?:describe|get|delete) {_KINDS}) (?:-n \S+ |-\S+ )*OBJECT",
        r"^(?:[a-z0-9-]+ +)?OBJECT +\d+/\d+ +[A-Z]\w",  # kubectl get pods
        r"\b(?:assigned|[Pp]reempted by(?: pod)?) [a-z0-9-]+/OBJECT",
        r"/pods/[a-z0-9-]+_(?P<name>[a-z0-9.-]+)_",
        r"(?<![\w.-])(?P<name>[a-z0-9.-]+)_[a-z0-9-]+(?:\([0-9a-f-]{36}\)|_[0-9a-f-]{36})",
        r"(?:\bdocker run [^\n]{0,400}?--name[= ]|--container-name[= ])(?P<name>\w[\w.-]+)",
    ),
    "namespace": (
        rf"(?i:(?<![a-z])(?<!mount )(?<!user )(?<!network )name_?space(?:_name)?){_IS}OBJECT",
        r"""\bnamespaces?(?:/| \\*["'])OBJECT""",
        r"(?:\b(?:kubectl|helm|stern) (?:[^\n|]{0,200} )?-n[ =]|--namespace[ =])OBJECT",
        r"""(?:\b[Pp]od(?:=?\\*"| )|\bassigned )(?P<name>[a-z0-9-]+)/[a-z0-9]""",
        r"^OBJECT +[a-z0-9.-]+ +\d+/\d+ +[A-Z]\w",
        r"/pods/(?P<name>[a-z0-9-]+)_",
        r"[a-z0-9]_(?P<name>[a-z0-9-]+)(?:\([0-9a-f-]{36}\)|_[0-9a-f-]{36})",
        r"\.(?P<name>[a-z0-9-]+)\.svc\b",
    ),
    translatable("image name"): (
        rf"""(?i:(?<![a-z])image(?:[ _]?(?:name|id))?|\brepository)(?:{_IS}| \\*["'](?=[^ "']+["'\\]))(?!0x)IMAGE""",
        r"(?:\b(?:docker|podman|crictl|nerdctl) (?:pull|push)|--container-image|--image|^FROM) +IMAGE",
        r"\bdocker(?:-pullable)?://IMAGE",
    ),
    translatable("job or project name"): (
        r"\[[\w.-]+@[\w.-]+ (?P<name>[\w.-]+)\][#$]",  # the folder in a prompt
        r"^\((?P<name>[\w.-]+)\) \[?[\w.-]+@",
        rf"(?:(?i:\b(?:slurm_)?job_?name|\b(?:wandb_)?(?:project|entity)(?:_name)?|\bAccount){_IS}"
        r"|(?:--job-name|--account|--mail-user|#SBATCH +-[JA])[= ]+[\"']?)(?P<name>\w[\w.@-]+)",
    ),
    "domain": (
        r"(?<![\w.-])(?P<name>(?:[\w.+-]{1,64}@)?(?:[a-z0-9-]{1,63}\.){1,8}(?:com|net|org|io|ai|cn|edu|gov|cloud|internal"
        r"|corp|lan|local|intra|de|fr|uk|jp|kr|ch|eu|ca|invalid))(?![\w(-]|\.\w)",
        r"://(?:WITHHELD@)?(?P<name>[a-z0-9-]+(?:\.[a-z0-9-]+)+)",
    ),
}
_PATTERNS = [
    (kind, lazy(place.replace("OBJECT", _OBJECT).replace("IMAGE", _IMAGE), re.MULTILINE | re.ASCII))
    for kind, places in _PLACES.items()
    for place in places
]
_PUBLIC_DOMAIN = lazy(
    r"(?:[\w-]+\.)*(?:(?:nvidia|mellanox|huawei|hiascend|amd|intel|github|gitee|ubuntu|redhat|coreos|google|docker)\.com"
    r"|(?:k8s|x-k8s|kubernetes|docker|nvcr|ghcr|quay|gcr|hami|cncf|containerd|ray|vllm)\.(?:io|ai)|volcano\.sh"
    r"|(?:pytorch|kernel|python|kubeflow|open-mpi|gnu|freedesktop|opencontainers)\.org)|vpc\.amazonaws\.com"
    r"|aws\.amazon\.com|[\d.]+"
)
# A path, up to where a package's own folders begin. Paths under the system's folders are the same everywhere.
_PATH = lazy(
    r"(?:(?<![\w./:<*)}\]-])|(?<=:)(?!//))(?!/(?:sys|proc|dev|usr|lib\w*|etc|s?bin)/)"
    r"(?:~|\.{1,2}|\b(?:s3|gs|obs|oss|cos|hdfs):/|https?://[\w.:@-]+)?(?P<name>"
    r"(?:/(?!(?:site|dist)-packages|csrc/|[\w.+-]+\.(?:cpp|cc|cuh?|c|h|hpp|so)\b)[\w.+=@~-]+)+)"
)
_WORD = lazy(r"(\\[nt])|[A-Za-z]+|[\u4e00-\u9fff]+")
_TOKEN = lazy(r"\\[nt]|[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?")
_LEAST_LETTERS = 4  # the shortest word that is replaced everywhere


def parsed_names(node: Node) -> Iterator[tuple[str, str]]:
    for each in node.kubernetes.workloads:
        yield from (("pod name", each.name), (translatable("namespace"), each.namespace))
    yield from (("image name", job.container.image) for job in node.jobs if job.container)


class Words:
    """With `everywhere`, a word that no tool prints is also replaced outside the name in which it was found."""

    def __init__(
        self, texts: Sequence[str], parsed: Iterable[tuple[str, str]], everywhere: bool, folders: bool
    ) -> None:
        self._everywhere, self._folders = everywhere, folders
        self._stand_ins: dict[str, str] = {}
        self.replaced_names: dict[str, dict[str, str]] = {kind: {} for kind in (*_PLACES, "path")}
        found = {(kind, place): place.findall("\n".join(texts)) for kind, place in _PATTERNS}
        self._places = [place for (_, place), names in found.items() if names]
        for kind, name in dict.fromkeys([*parsed, *((kind, name) for (kind, _), own in found.items() for name in own)]):
            if (new := self._name(name.rstrip(".:"))) != name.rstrip(".:"):
                self.replaced_names[kind][name.rstrip(".:")] = new
        # A name of one known word, such as a namespace called `storage`, is replaced only where a name stands.
        self._whole = {
            name: new for names in self.replaced_names.values() for name, new in names.items() if not name.isalpha()
        }
        self._long = sorted((name for name in self._whole if not _TOKEN.fullmatch(name)), key=len, reverse=True)
        for path in dict.fromkeys(each["name"] for text in texts for each in _PATH.finditer(text)) if folders else ():
            if (new := self.path(path)) != path:
                self.replaced_names["path"][path] = new

    def _name(self, name: str) -> str:
        return name if _PUBLIC_DOMAIN.fullmatch(name) else self._without(name, _is_part_of_any_name)

    def path(self, path: str) -> str:
        return self._without(path, is_known) if self._folders else path

    def _without(self, name: str, stays: Callable[[str], bool]) -> str:
        def stand_in(found: re.Match[str]) -> str:
            if found[1] or (found[0].isascii() and stays(found[0])):
                return found[0]
            return self._stand_ins.setdefault(found[0].lower(), f"name{letters(len(self._stand_ins))}")

        return _WORD.sub(stand_in, name)

    def replaced(self, text: str) -> str:
        for name in self._long:
            text = text.replace(name, self._whole[name])
        text = _TOKEN.sub(lambda found: self._whole.get(found[0], found[0]), text) if self._whole else text
        for place in self._places:
            text = place.sub(lambda found: _in_place(found, self._name), text)
        text = _PATH.sub(lambda found: _in_place(found, self.path), text)
        return _WORD.sub(self._elsewhere, text) if self._everywhere and self._stand_ins else text

    def _elsewhere(self, found: re.Match[str]) -> str:
        new = self._stand_ins.get(word := found[0].lower())
        return new if new and len(word) >= _LEAST_LETTERS and not is_known(word) else found[0]


def _is_part_of_any_name(word: str) -> bool:
    return is_common(word) or word in ("com", "net", "org", "edu", "gov", "internal", "invalid", "sqsh", "sif", "sha")


def _in_place(found: re.Match[str], change: Callable[[str], str]) -> str:
    start, end = found.span("name")
    return found.string[found.start() : start] + change(found["name"]) + found.string[end : found.end()]
