"""Each runbook from its first step to its last, by keys alone."""

import json
import os
import re
from pathlib import Path

import pytest

from nodetriage.cli.main import run
from nodetriage.tui.runbooks import RUNBOOKS
from nodetriage.tui.screens.runbooks import RunbookScreen
from tests.tui.pilot import opened, see, shown

pytestmark = pytest.mark.system


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


class Walk:
    def __init__(self, pilot, book):
        self.pilot, self.steps, self.at = pilot, RUNBOOKS[book].steps, 0

    async def keys(self, *keys, then=()):
        await self.pilot.press(*keys)
        await see(self.pilot, *then)

    async def stands(self, word):
        """Checks the selected step, and goes to the next."""
        row = re.compile(rf"^ +{self.at + 1} +{word} +{re.escape(self.steps[self.at].title)}", re.MULTILINE)
        for _ in range(3000):
            text = shown(self.pilot)
            if isinstance(self.pilot.app.screen, RunbookScreen) and row.search(text) and "reading again" not in text:
                break
            await self.pilot.pause(0.02)
        else:
            pytest.fail(f"step {self.at + 1} never read {word}:\n{shown(self.pilot)}")
        await see(self.pilot, self.steps[self.at].why[:40])
        self.at += 1
        await self.pilot.press("down")

    async def save(self):
        await self.keys("enter", then=["Save as"])
        await self.keys("enter", then=["Saved to"])

    async def load(self, *plan):
        await see(self.pilot, "The next screen checks")
        await self.keys("enter", then=["REHEARSAL", "Type 'y'", *plan])
        await self.keys("y", "enter")

    async def change(self, *plan):
        await see(self.pilot, "The next screen shows the plan")
        await self.keys("enter", then=["Type 'y'", *plan])
        await self.keys("y", "enter", then=["FIXED"])
        await self.keys("escape")

    @property
    def is_over(self):
        return self.at == len(self.steps)


async def begin(pilot, book):
    await pilot.press("B", str(book + 1))
    await see(pilot, RUNBOOKS[book].title)
    return Walk(pilot, book)


async def test_a_gpu_node_is_checked_mended_loaded_and_compared():
    async with opened(RUNBOOKS[0].demo) as pilot:
        walk = await begin(pilot, 0)
        for _ in range(3):
            await walk.stands("ok")
        await see(pilot, "critical", "Press f")
        await walk.keys("f", then=["Type 'gpu-reset'"])
        await walk.keys(*"gpu-reset", "enter", then=["FIXED"])
        await walk.keys("escape")
        for _ in range(3):
            await walk.stands("ok")
        await walk.keys("enter", then=["[rdma]"])
        await walk.keys("down", *"n2", then=["against n2"])
        await walk.load("ib_write_bw")
        await walk.stands("ok")

        await walk.keys("enter", then=["[example]"])
        await walk.keys("enter", then=["4 of 5 nodes are listed", "Left out, critical: h800-03"])
        await walk.save()
        assert Path("hostfile.txt").read_text().split() == ["h800-01", "h800-04", "h800-02", "h800-05"]
        await walk.keys("escape")
        await walk.stands("done")

        await walk.keys("enter", then=["[nccl]", "nccl-tests on 32 GPUs"])
        await walk.keys("down", "down", "down", "down", *"nccl", then=["[docker]"])
        await walk.load("docker exec -i nccl mpirun", "h800-01:8,h800-04:8")
        await walk.stands("ok")
        await walk.keys("enter", then=["[train]"])
        await walk.load("32 ranks over nccl")
        await walk.stands("ok")

        await walk.keys("enter", then=["export NCCL_IB_GID_INDEX=3"])
        await walk.save()
        await walk.keys("escape")
        await walk.stands("done")
        await walk.keys("enter", then=["Press Enter to start"])
        await walk.keys("ctrl+u", *"job-env.sh", "enter", then=["No fault was found", "NCCL_IB_GID_INDEX=3"])
        await walk.keys("escape")
        await walk.stands("ok")
        await walk.keys("enter", then=["Press Enter to start"])
        await walk.keys("enter", then=["1 critical, 4 ok", "h800-03"])
        await walk.keys("escape")
        await walk.stands("critical")
        assert walk.is_over
        await walk.keys("escape", then=["[Load", "372 Gb/s"])


async def test_nccls_variables_are_explained_checked_written_and_tested():
    async with opened(RUNBOOKS[1].demo) as pilot:
        walk = await begin(pilot, 1)
        await walk.keys("enter", then=["NCCL_IB_HCA", "Read by"])
        await walk.keys("escape")
        await walk.stands("done")
        await walk.stands("ok")
        await walk.keys("enter", then=["Press Enter to start"])
        await walk.keys("enter", then=["CRITICAL"])
        await walk.keys("escape")
        await walk.stands("critical")
        await see(pilot, "NCCL_IB_GID_INDEX=5")
        await walk.stands("critical")
        await walk.stands("warning")
        await walk.keys("enter", then=["export NCCL_IB_GID_INDEX=3"])
        await walk.keys("right", then=["[nccl.conf]", " NCCL_IB_GID_INDEX=3"])
        await walk.save()
        assert "\nNCCL_IB_GID_INDEX=3\n" in Path("nccl.conf").read_text()
        await walk.keys("escape")
        await walk.stands("done")
        await walk.keys("enter", then=["nccl-tests on 8 GPUs"])
        await walk.load("all_reduce_perf")
        await walk.stands("ok")
        assert walk.is_over


async def test_a_containers_environment_is_checked_for_each_framework():
    cluster = {"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 2}}
    variables = {
        "NVIDIA_VISIBLE_DEVICES": "all",
        "NVIDIA_REQUIRE_CUDA": "cuda>=12.1",
        "PET_NNODES": 2,
        "PET_NODE_RANK": 2,
        "TF_CONFIG": json.dumps(cluster),
    }
    Path("e").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    async with opened(RUNBOOKS[2].demo) as pilot:
        walk = await begin(pilot, 2)
        await walk.keys("enter", then=["Press Enter to start"])
        await walk.keys("ctrl+u", "e", "enter", then=["CRITICAL"])
        await walk.keys("escape")
        for word in ("critical", "ok", "-", "-", "critical", "critical"):
            await walk.stands(word)
        await walk.keys("enter", then=["PET_NNODES", "Means"])
        await walk.keys("escape")
        await walk.stands("done")
        await walk.keys("enter", then=["[docker]", "--ipc"])
        await walk.save()
        assert "--ulimit memlock=-1" in Path("docker-run.sh").read_text()
        await walk.keys("escape")
        await walk.stands("done")
        await walk.keys("enter", then=["8 ranks over nccl"])
        await walk.load()
        await walk.stands("ok")
        assert walk.is_over


async def test_a_vnpu_is_created_given_a_pod_and_destroyed():
    async with opened(RUNBOOKS[3].demo) as pilot:

        def vnpus():
            return {vnpu.id for table in pilot.app.node_screen.shown_node.partitions for vnpu in table.vnpus}

        before, walk = vnpus(), await begin(pilot, 3)
        await walk.stands("ok")
        await walk.stands("ok")
        await walk.keys("enter", then=["-presetVirtualDevice: an option"])
        await walk.keys("escape")
        await walk.stands("done")
        await walk.stands("ok")
        await walk.keys("enter", then=["huawei.com/Ascend310P-4c"])
        await walk.keys("escape")
        await walk.stands("done")
        await walk.keys("enter", then=["[NPU 5 chip 0]", "[vir04]"])
        await walk.change("create-vnpu -i 5 -c 0 -f vir04")
        await walk.stands("ok")
        assert vnpus() == before | {148}
        await walk.stands("ok")
        await walk.keys("enter", then=["schedulerName: volcano"])
        await walk.save()
        await walk.keys("escape")
        await walk.stands("done")
        await walk.keys("enter", then=["Press Enter to start"])
        await walk.keys("enter", then=["asks for 2 vNPUs"])
        await walk.keys("ctrl+u", *"vnpu-pod.yaml", "enter", then=["No fault was found"])
        await walk.keys("escape")
        await walk.stands("ok")
        await walk.keys("enter", then=["[148]"])
        await walk.change("destroy-vnpu -i 5 -c 0 -v 148")
        await walk.stands("ok")
        assert walk.is_over
        assert vnpus() == before


async def test_a_cluster_config_is_checked_mended_and_written():
    async with opened(RUNBOOKS[4].demo) as pilot:
        walk = await begin(pilot, 4)
        await walk.stands("ok")
        await walk.keys("enter", then=["cluster-config-not-given"])
        await walk.keys("escape")
        await walk.stands("done")
        await walk.keys("enter", then=["Press Enter to start"])
        await walk.keys("enter", then=["<soc_version>", "Its corrected copy has none"])
        await walk.save()
        await walk.keys("escape")
        await walk.stands("ok")
        await walk.keys("enter", then=["Press Enter to start"])
        await walk.keys("enter", then=["8 devices on 1 node", "atc --model"])
        await walk.save()
        await walk.keys("escape")
        await walk.stands("ok")
        assert walk.is_over
    assert len(os.listdir()) == 2
    for name in os.listdir():
        assert json.loads(Path(name).read_text())["item_def"] == [{"item_type": "Ascend910B3"}]
        assert run(["check", name, "fixture:ascend-a2-healthy"]) == 0
