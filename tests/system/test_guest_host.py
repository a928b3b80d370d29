"""The real ipmitool, nvme, smartctl and mdadm, and real mounts, in the guest. Its BMC and drives are QEMU's."""

import shlex

import pytest

from tests.helpers import faults, pasted
from tests.system.test_guest import SLOW, check

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("guest")]
# Adds an entry to the log: temperature sensor 0x30 is past its upper critical threshold. Source: IPMI 2.0, 31.6
TOO_HOT = "0x0a 0x44 0 0 2 0 0 0 0 0x20 0 4 1 0x30 1 9 0xff 0xff"
# /dev/kmsg still shows what `dmesg -C` has cleared.
OVERWRITE_THE_KERNEL_LOG = "for n in {1..400}; do printf '<7>%0900d\\n' 0 >/dev/kmsg; done"
# A FUSE mount whose program never answers.
SILENT_SERVER = """
import ctypes, os, signal
options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0,allow_other"
assert ctypes.CDLL(None).mount(b"silent", b"/silent", b"fuse.silent", 0, options.encode()) == 0
signal.pause()
"""


def faults_of_the_host(guest):
    findings = (each for each in check(guest)["findings"] if each["probe"].startswith("host."))
    return {(each["code"], each["component"]): each for each in findings if each["severity"] != "info"}


def test_a_failed_drive_its_array_and_an_event_of_the_bmc(guest):
    try:
        guest.run("""
            modprobe -a nvme ipmi_si ipmi_devintf; udevadm settle
            until [ -e /dev/nvme0n1 -a -e /dev/nvme1n1 -a -e /dev/ipmi0 ]; do sleep 1; done
            mdadm --create /dev/md0 --run --level 1 --raid-devices 2 --assume-clean /dev/nvme[01]n1
        """)
        bad = guest.run("cd /sys/class/nvme; dirname $(grep -l GUESTDRIVE11 */serial)").strip()
        good = {"nvme0": "nvme1", "nvme1": "nvme0"}[bad]
        sound = guest.run(
            f"cat /proc/mdstat; mdadm --detail /dev/md0; nvme smart-log /dev/{good}; smartctl -a /dev/{good}"
        )
        assert pasted(sound).verdict == "ok"
        guest.run(f"mdadm /dev/md0 --fail /dev/{bad}n1; ipmitool raw {TOO_HOT}")
        guest.attempt(f"nodetriage check --only host.bmc {SLOW}")  # a plain check would not wait for a slow BMC
        found = faults_of_the_host(guest)
        drive, array = found["storage-device-failed", bad], found["storage-raid-degraded", "md0"]
        assert "serial GUESTDRIVE11" in drive["explanation"] and array["caused_by"] == drive["key"]
        assert ("host-cooling-fault", "Temperature #0x30") in found and len(found) == 3
        commands = (
            "nvme smart-log",
            "nvme smart-log -H",
            "nvme smart-log -o json",
            "smartctl -x",
            "smartctl -x --json",
        )
        outputs = guest.attempt("; echo @@@; ".join(f"{command} /dev/{bad} || true" for command in commands)).text
        assert [faults(pasted(text)) for text in outputs.split("@@@")] == len(commands) * [["storage-device-failed"]]
        assert faults(pasted(guest.run("mdadm --detail /dev/md0"))) == ["storage-raid-degraded"]
    finally:
        guest.attempt(f"""
            set +e; udevadm settle; mdadm --stop /dev/md0; mdadm --zero-superblock /dev/nvme[01]n1
            flock /var/lib/nodetriage/bmc.lock rm /var/lib/nodetriage/bmc.json; ipmitool sel clear
            udevadm settle; modprobe -r ipmi_si ipmi_devintf raid1; until modprobe -r nvme; do sleep 1; done
            {OVERWRITE_THE_KERNEL_LOG}
        """)


def test_a_file_system_that_the_kernel_made_read_only_and_one_that_hangs(guest):
    try:
        guest.run(f"""
            modprobe -a loop fuse; mkdir -p /silent /broken /meant
            for name in broken meant; do truncate -s 8M /tmp/$name; mkfs.ext4 -q /tmp/$name; done
            mount -o loop,errors=remount-ro /tmp/broken /broken
            mount -o loop /tmp/meant /meant; mount -o remount,ro /meant
            echo test >/sys/fs/ext4/$(basename $(findmnt -no SOURCE /broken))/trigger_fs_error
            systemd-run -q --unit silent python3 -c {shlex.quote(SILENT_SERVER)}
            until grep -q /silent /proc/mounts; do sleep 0.5; done
        """)
        assert sorted(each["title"] for each in faults_of_the_host(guest).values()) == [
            "/silent has not answered for 6 s",
            "The file system at /broken was made read-only by the kernel, after an error",
        ]
        assert guest.attempt("pgrep nodetriage").code == 1
    finally:
        guest.attempt("set +e; systemctl stop silent; umount -l /silent /broken /meant; rm /tmp/{broken,meant}")
        guest.attempt(OVERWRITE_THE_KERNEL_LOG)
