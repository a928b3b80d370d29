"""The words that tools print. They identify nobody, and findings may depend on them."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import tomli

from nodetriage import knowledge
from nodetriage.engine.plugins import installed

_QUOTED_FROM_SITES = ("example", "source")
_COMMON = """
    default kube system public lease master worker launcher chief head main train training infer inference serve test
    job pod app latest base devel runtime ubuntu centos rockylinux openeuler release library docker nvcr ghcr quay gcr
    nvidia cuda cudnn nccl ofed mofed hpcx mellanox pytorch tensorflow jax nemo vllm sglang rocm amd efa aws neuron gpu
    npu ascend ascendhub huawei cann mindx mindie mindspore hccl hami volcano scheduler controller admission device
    plugin deviceplugin sdeviceplugin daemonset operator driver toolkit validator exporter dcgm feature discovery
    network rdma sriov multus shared manager container monitoring arm aarch example cluster local svc withheld
"""
COMMON = frozenset(_COMMON.split())  # what may stay even in the name of a pod or an image
_OF_PATHS = "anaconda miniconda conda envs venv workspace mnt src bld deps tmp opt utils stdout stderr dmesg syslog txt"
_STAND_IN = re.compile("(?:host|user|domain|name)[a-z]{1,2}")


def is_common(word: str) -> bool:
    return len(word) < 3 or word.lower() in COMMON or bool(_STAND_IN.fullmatch(word))


def is_known(word: str) -> bool:
    return is_common(word) or word.lower() in _known()


@cache
def _known() -> frozenset[str]:
    folder = Path(knowledge.__file__).parent
    files = (tomli.loads(path.read_text(encoding="utf-8")) for path in folder.rglob("*.toml"))
    texts = [text for file in files for text in _texts(file)]
    texts += [text for each in installed().parsers for text in (each.kind, each.marker or "", *each.words, *each.keys)]
    text = re.sub(r"\\[a-zA-Z]", " ", " ".join([_OF_PATHS, *texts]))
    return frozenset(map(str.lower, {*re.findall("[A-Za-z]+", text), *re.findall("[A-Z][a-z]+", text)}))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        yield from (text for item in value for text in _texts(item))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from () if key in _QUOTED_FROM_SITES else (key, *_texts(item))
