"""Which files of a sosreport are about accelerators, the fabric and the host. Source: sosreport/sos, its plug-ins."""

import re

from nodetriage.base.patterns import lazy

_INSIDE = lazy(
    r"(?:^|/)sosreport-(?P<host>[^/]+?)(?:-\d{4}-\d\d-\d\d[^/]*)?(?<!\.xz)(?<!\.gz)(?<!\.tar)/(?P<path>.+)",
    signs=("sosreport-",),
)
_WANTED = lazy(
    r"sos_commands/(?:nvidia/nvidia-smi.*|nvidia/systemctl_status.*|infiniband/(?:ibstat|ibv_devinfo|ibdev2netdev).*"
    r"|rdma/rdma_link.*|pci/lspci.*|kernel/(?:dmesg|lsmod)|logs/journalctl_--no-pager(?:_--boot)?"
    r"|networking/(?:ip_-d_address|ip_route_show_table_all|ip_(?:-4_)?rule.*|ethtool_(?:-[imS]_)?[^-].*)"
    r"|ipmitool/ipmitool_.*(?:sel_e?list|sel_info|sensor_list|fru_print)|nvme/nvme_(?:smart-log|list).*"
    r"|chrony/chronyc_tracking|filesys/df_-al_-x_autofs)"
    r"|proc/(?:cmdline|mdstat|net/bonding/.*|driver/nvidia/(?:version|gpus/.*/information))"
    r"|var/log/(?:messages|syslog|kern\.log|fabricmanager\.log)|etc/(?:nccl|hccn)\.conf"
)


def is_wanted(path: str) -> bool:
    """Whether to read this file. True for any file outside a sosreport."""
    inside = _INSIDE.search(path)
    return inside is None or bool(_WANTED.fullmatch(inside["path"]))


def prompt_for(path: str) -> str | None:
    """Return a prompt with the command that printed a file, which sos keeps only in the file's name."""
    if not (inside := _INSIDE.search(path)):
        return None
    folder, _, name = inside["path"].rpartition("/")
    command = name.replace("_", " ") if folder.startswith("sos_commands/") else f"cat /{inside['path']}"
    return f"[root@{re.sub(r'[^A-Za-z0-9.-]', '-', inside['host'])} ~]# {' '.join(command.split())}"
