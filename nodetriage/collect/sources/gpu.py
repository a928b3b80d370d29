"""The NVIDIA driver and its GPUs: through NVML, or through nvidia-smi for what NVML cannot provide."""

import os
import re
from functools import partial
from importlib import import_module

from nodetriage.base.process import find_command
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, Source

_PROC = "/proc/driver/nvidia"
_P2P_COMMANDS = (("topo", "-p2p", "r"), ("topo", "-p2p", "w"))
_NVLINK_COMMANDS = (("nvlink", "-s"), ("nvlink", "-e"), ("topo", "-m"))


def driver_is_loaded(reader: Reader) -> bool:
    """Check this first, since NVML and nvidia-smi, run as root, would load the module and create device files."""
    return reader.exists(_PROC) or reader.exists("/dev/nvidiactl")


def _is_lent_by_windows(reader: Reader) -> bool:
    """Whether this is WSL 2, which has no NVIDIA kernel module.

    Source: NVIDIA/nvidia-container-toolkit's /dev/dxg test.
    """
    return reader.exists("/dev/dxg") and reader.exists("/usr/lib/wsl/lib/libnvidia-ml.so.1")


def _read_driver(reader: Reader) -> None:
    reader.file(f"{_PROC}/version")
    reader.append("driver utilities", ["nvidia-smi"] * bool(find_command("nvidia-smi")))
    switches = "/proc/driver/nvidia-nvswitch/devices"
    reader.append(switches, reader.names(switches))


def _read_gpus(reader: Reader) -> None:
    if not (driver_is_loaded(reader) or _is_lent_by_windows(reader)):
        return
    from nodetriage.collect.sources.nvml import read_nvml

    missing = read_nvml(reader)
    if "gpus" in missing:
        _read_with_nvidia_smi(reader)
    else:
        for arguments in (*_P2P_COMMANDS * ("p2p" in missing), *_NVLINK_COMMANDS * ("nvlink" in missing)):
            reader.command(["nvidia-smi", *arguments])
    # Listed last, because the first NVML call after a boot creates them. A device cgroup fails `access`.
    files = [f"/dev/{name}" for name in reader.names("/dev") if re.fullmatch(r"nvidia\d+", name)]
    reader.append(
        "/dev/nvidia*",
        (f"{path} {'usable' if os.access(reader.path(path), os.R_OK) else 'denied'}" for path in files),
    )


def _read_with_nvidia_smi(reader: Reader) -> None:
    listed = reader.command(["nvidia-smi", "-L"])
    if listed.status is not Status.OK and "UUID" not in listed.text:
        return
    reader.command(["nvidia-smi", "-q", "-x"])
    for arguments in (*_P2P_COMMANDS, *_NVLINK_COMMANDS):
        reader.command(["nvidia-smi", *arguments])
    for address in reader.names(f"{_PROC}/gpus"):
        reader.file(f"{_PROC}/gpus/{address}/information")


DRIVER = Source("driver", _read_driver)
GPU = Source(
    "gpu", _read_gpus, opens_devices=True, pace="medium", prepare=partial(import_module, f"{__package__}.nvml")
)
