"""The shell script that every command of a load test runs under, on this node or another.

It ends the command and all its children as soon as its own standard input closes. That happens however nodetriage ends,
even by KILL, and when ssh loses its connection. A time limit covers a link that just goes silent.
"""

import secrets
import shlex
from collections.abc import Sequence

MARK = "NODETRIAGE_LOAD"
STOPPED = 124  # the exit code of a command that did not end by itself
# The watcher ends at the end of input, at the limit, or by TERM (143) when the command has ended.
# torchrun and mpirun give their ranks process groups of their own, so those are found by an inherited variable.
_SCRIPT = rf"""
code= limit=$1 mark={MARK}=$2; shift 2
exec 3<&0 </dev/null
timeout "$limit" cat <&3 >/dev/null 2>&1 & watcher=$!
run='trap : TERM; (exec env "$@"); code=$?; kill $0 2>/dev/null; exit $code'
setsid sh -c "$run" $watcher "$mark" "$@" 3<&- & job=$!
exec >/dev/null 2>&1
trap : HUP INT TERM
wait $watcher; stopped=$?
if [ -d /proc/$watcher ]; then kill $watcher; elif [ $stopped -eq 143 ]; then wait $job; code=$?; fi
marked() {{ timeout 5 grep -lsxzF "$mark" /proc/[0-9]*/environ | cut -d/ -f3; }}
end() {{ kill -$1 -$job; left=$(marked); [ -z "$left" ] || kill -$1 $left; }}
end TERM
for turn in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do
    [ -n "$left" ] || break
    sleep 0.2; left=$(marked)
done
[ -n "$code" ] || kill -KILL $job
kill -KILL -$job
[ -z "$left" ] || end KILL
exit ${{code:-{STOPPED}}}
"""
_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3")


def guarded(
    argv: Sequence[str],
    limit: float,
    host: str | None = None,
    ssh_config: str | None = None,
    entrance: Sequence[str] = (),
) -> list[str]:
    """Wrap a command in the guard.

    `entrance` enters a container; the guard runs inside, as `docker exec` passes no signal.
    """
    local = [*entrance, "sh", "-c", _SCRIPT, "nodetriage-guard", f"{limit:.0f}", secrets.token_hex(8), *argv]
    if host is None:
        return local
    options = [word for option in _SSH_OPTIONS for word in ("-o", option)]
    return ["ssh", *(["-F", ssh_config] if ssh_config else []), "-T", *options, "--", host, shlex.join(local)]
