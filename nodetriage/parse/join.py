"""Runs the parsers, and merges what separate sources say about the same device."""

from collections.abc import Sequence

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.base.text import natural_order, one_line
from nodetriage.facts.counters import Counter
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node, fill
from nodetriage.facts.sections import AscendHost
from nodetriage.facts.vendors import accelerators
from nodetriage.parse.parser import Parser


def read_documents(node: Node, documents: Sequence[Document], parsers: Sequence[Parser]) -> Node:
    """Run the parsers in the given order, which is the precedence among sources."""
    node.documents = {document.source: document for document in documents}
    # A marker that begins with white space would take quadratic time over a run of empty lines.
    texts = ["\n".join(filter(None, document.lines)) for document in documents]
    everything = list(zip(documents, texts, strict=True))
    pasted = [(document, text) for document, text in everything if document.pasted]
    for parser in parsers:
        for document, text in everything if parser.keys else pasted:
            try:
                if parser.wants(document, text) and parser.parse(document, node):
                    node.kinds.setdefault(document.observation.key, []).append(parser.kind)
            except Exception as error:
                cause = error if isinstance(error, MalformedError) else repr(error)
                failure = tr(
                    "{source} could not be read as {kind}: {cause}",
                    source=document.source,
                    kind=parser.kind,
                    cause=cause,
                )
                node.unreadable.append(one_line(failure))
    join(node)
    if node.jobs or node.runs.nccl_logs:
        from nodetriage.parse.job.join import join_jobs

        join_jobs(node)
    return node


def join(node: Node) -> None:
    """Each subject's code is imported only if the node has facts of that subject."""
    if node.pci:
        _join_gpus_to_bus(node)
    if node.amd.gpus or any(device.is_instinct for device in node.pci.values()):
        from nodetriage.parse.amd.join import join_amd

        join_amd(node)
    if node.events:
        from nodetriage.parse.logs.join import join_events

        join_events(node)
    _gather_counters(node)
    for gpu in node.gpus:
        if device := node.pci.get(gpu.bus_id or ""):
            fill(gpu, name=device.model, pci_device=device.device, unreachable=device.gone)
        fill(node.host, in_vm=gpu.in_guest or None)
        fill(gpu, generation=gpu.model.generation if gpu.model else None)
    if node.rdma_ports or node.bonds or node.interfaces:
        from nodetriage.parse.network.join import join_network

        join_network(node)
    if node.npus or node.ascend != AscendHost():
        from nodetriage.parse.ascend.join import join_ascend

        join_ascend(node)
    node.gpus.sort(key=lambda gpu: (gpu.index is None, gpu.index or 0, gpu.bus_id or ""))
    for matrix in node.p2p:
        matrix.labels.sort(key=natural_order)


def _join_gpus_to_bus(node: Node) -> None:
    from nodetriage.facts.gpu import Gpu

    on_bus = [device for _, device in sorted(node.pci.items()) if device.is_gpu and not device.passed_through]
    unplaced = sorted((gpu for gpu in node.gpus if gpu.bus_id is None), key=lambda gpu: gpu.index or 0)
    taken = {gpu.bus_id for gpu in node.gpus}
    spare = [device for device in on_bus if device.address not in taken]
    # A lost GPU does not report its address. The driver numbers GPUs in bus order, so if as many addresses are left
    # over as GPUs, they pair up.
    if unplaced:
        bound = [device for device in spare if device.driver in ("nvidia", None)]
        if len(bound) != len(unplaced):
            return
        for gpu, device in zip(unplaced, bound, strict=True):
            gpu.bus_id = device.address
        spare = [device for device in spare if device not in bound]
    node.gpus += [Gpu(device.quote, bus_id=device.address, known_to_driver=False) for device in spare]


def _gather_counters(node: Node) -> None:
    for each in accelerators(node):
        for name in ("replays", "recoveries"):
            if (quote := each.readings.quotes.get(f"pcie_{name}")) is not None:
                number = int(each.readings.values[f"pcie_{name}"])
                node.counters.append(Counter(each.bus_id or each.label, name, number, quote))
    for gpu in node.gpus:
        device = gpu.bus_id or gpu.label
        node.counters += [
            Counter(device, f"nvlink.{link}.{kind}", *reading) for (link, kind), reading in gpu.link_errors.items()
        ]
