"""The probes of this folder, in order."""

from nodetriage.probes.rdma import (
    addresses,
    arp_broadcast,
    bonds,
    cards,
    counters,
    driver_log,
    efa,
    gids,
    gpudirect,
    links,
    ports,
    qos,
    siblings,
    sysctl,
)

PROBES = (
    cards.PROBE,
    efa.PROBE,
    bonds.PROBE,
    ports.PROBE,
    siblings.PROBE,
    addresses.PROBE,
    gids.PROBE,
    counters.PROBE,
    links.LINKS,
    links.OPTICS,
    driver_log.PROBE,
    qos.PROBE,
    gpudirect.PROBE,
    sysctl.PROBE,
    arp_broadcast.PROBE,
)
