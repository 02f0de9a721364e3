"""Ending the processes on a host that carry a variable, and all that they started.

No file lists them, as the workspace may have been deleted under them.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from forkyard.system.errors import ForkyardError
from forkyard.system.processes import GRACE_SECONDS
from forkyard.system.text import listing

# Both print "marked PID" for each process whose variable $1 is $2, then a line for every process:
# its id, state, parent, group and start time. With /proc, only those in the folder $3 are read.
FROM_PROC = r"""
export LC_ALL=C
ls -l /proc/[0-9]*/cwd 2>/dev/null | grep -F -e "$3" |
sed -n 's|^[^/]*/proc/\([0-9]*\)/cwd .*|\1|p' |
while read -r id; do
    if tr '\0' '\n' <"/proc/$id/environ" | grep -q -x -F -e "$1=$2"; then echo "marked $id"; fi
done 2>/dev/null
cat /proc/[0-9]*/stat 2>/dev/null | sed 's/ (.*) / /' | cut -d ' ' -f 1-4,21
"""
FROM_PS = r"""
export LC_ALL=C
ps axeww -o pid= -o command= | while read -r id line; do
    case "$line " in *" $1=$2 "*) echo "marked $id" ;; esac
done
ps -A -o pid= -o state= -o ppid= -o pgid= -o lstart=
"""
_LISTING = f"if [ -r /proc/self/stat ]; then {FROM_PROC} else {FROM_PS} fi"
_KILL_SECONDS = 5

# Runs a script with arguments on the host, and returns its output.
RunScript = Callable[..., bytes]


@dataclass(frozen=True)
class Row:
    pid: str
    started: str


def end_marked(
    run: RunScript, marker: tuple[str, str], folder: str, script: str = _LISTING
) -> None:
    """`marker` is a variable's name and value. Returns only once none of them is left."""
    began = time.monotonic()
    asked: set[Row] = set()
    family: set[Row] = set()
    name = f"/{folder.rpartition('/')[2]}"
    while family := family_in(run(script, *marker, name), family):
        waited = time.monotonic() - began
        ids = sorted(row.pid for row in family)
        if waited > GRACE_SECONDS + _KILL_SECONDS:
            raise ForkyardError(f"The processes {listing(ids)} on the fork's host do not end.")
        if waited > GRACE_SECONDS:
            run('kill -s KILL "$@" 2>/dev/null; :', *ids)
        elif new := family - asked:
            run('kill -s TERM "$@" 2>/dev/null; :', *(row.pid for row in new))
            asked |= new
        time.sleep(0.05)


def family_in(printed: bytes, known: Collection[Row]) -> set[Row]:
    """The marked and the known that still run, with their descendants and process groups."""
    found, rows, leads_to = set(), {}, []
    for line in printed.decode(errors="replace").splitlines():
        match line.split(maxsplit=4):
            case ["marked", pid]:
                found.add(pid)
            case [pid, state, parent, group, started] if pid.isdigit() and state[0] not in "ZX":
                rows[pid] = Row(pid, started)
                leads_to.append((pid, {parent, group}))
    if not rows:
        raise ForkyardError("The fork's host cannot list its processes. Install `ps` there.")
    found |= {row.pid for row in known if rows.get(row.pid) == row}
    while more := {pid for pid, elders in leads_to if pid not in found and elders & found}:
        found |= more
    return {rows[pid] for pid in found if pid in rows}
