"""Checks from the facts whether a cleanup step took effect, since a unit can die after `systemctl start` succeeds."""

from nodetriage.facts.node import Node
from nodetriage.fixes.engine.plan import Step


def is_restored(step: Step, node: Node) -> bool | None:
    """Whether the step took effect, or None if the facts do not show it."""
    match step.argv:
        case ("systemctl", "start", name) if unit := node.host.units.get(name):
            return unit.active or unit.state == "activating"
        case ("systemctl", "stop", name) if unit := node.host.units.get(name):
            return not unit.active
        case ("systemctl", "disable", name) if unit := node.host.units.get(name):
            return unit.file_state != "enabled"
        case ("nvidia-smi", "-i", target, "-pm", mode):
            on = next((gpu.persistence for gpu in node.gpus if target in (gpu.uuid, gpu.bus_id)), None)
            return None if on is None else on == (mode == "1")
        case ("ip", "link", "set", "dev", name, state) if interface := node.interfaces.get(name):
            return None if interface.enabled is None else interface.enabled == (state == "up")
        case ("modprobe", "-r", module) if node.host.modules:
            return not node.host.modules.find(module)
        case ("setpci", "-s", address, setting) if bridge := node.pci.get(address):
            return None if bridge.acs_control is None else setting.endswith(f"={bridge.acs_control:04x}")
        case ("sysctl", "-w", *assignments):
            now = {
                f"net/ipv4/conf/{interface.name}/{name}": str(setting.own)
                for interface in node.interfaces.values()
                for name, setting in interface.sysctls.items()
            }
            return all(now.get(key, value) == value for key, _, value in (each.partition("=") for each in assignments))
    return None
