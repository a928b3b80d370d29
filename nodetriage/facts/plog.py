"""What CANN's logs say of each process of an Ascend job. HCCL seldom names a peer by its rank in the job."""

from msgspec import Struct

from nodetriage.facts.document import Quote


class Peer(Struct, frozen=True):
    """A peer process, with whatever details one log line gives."""

    chip_address: str | None = None
    server: str | None = None  # None, if `device` is set, means the same host
    device: int | None = None
    rank: int | None = None  # within `group`
    group: str | None = None
    is_link: bool = False  # the wait was for a link to be set up, and not inside a collective


class Process(Struct, eq=False):
    quote: Quote
    folder: str  # the folder above run/ and debug/
    pid: int
    server: str | None = None
    logical_device: int | None = None
    physical_device: int | None = None
    chip_address: str | None = None
    inner_address: str | None = None  # for links within a host; all hosts use the same addresses
    groups: dict[str, tuple[int, int]] = {}  # group identifier -> (own rank, group size)
    is_mixed: bool = False  # processes of several hosts had this pid in one file
    waits: dict[Peer, Quote] = {}
    timeouts: dict[str, Quote] = {}  # by group
    calls: dict[str, tuple[int, str, Quote]] = {}  # group -> index and operation of the call that timed out
    never_came: dict[int, Quote] = {}  # ranks that never joined its communicator
    first_error: tuple[float, Quote] | None = None
    last_line: tuple[float, Quote] | None = None
    # The fields below are filled in once all logs are read.
    number: int | None = None  # its rank in the job
    unlinked: dict[int, Quote] = {}  # the ranks that it could not set up a link with
    unknown_peers: dict[Peer, Quote] = {}

    @property
    def device(self) -> int | None:
        return self.logical_device if self.physical_device is None else self.physical_device
