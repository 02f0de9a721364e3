"""An ACP agent for the fault harness: a real process that keeps records of its own.

As an author it writes a file for each job that it was told of. As a reviewer it notes the exact
files that it approves. Like the real agents, it outlives a worker that is killed.
"""

import fcntl
import hashlib
import json
import os
import queue
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

RECORDS = Path(sys.argv[1])
CODE = RECORDS / "code"  # If it exists, each job also writes it to code.py, under a new comment.
WORKER = os.getppid()
JOB = re.compile(r"\bjob-\d+\b")
cancelled = threading.Event()


def note(name, line):
    with (RECORDS / name).open("a") as file:
        file.write(line + "\n")


def send(**message):
    fuse = RECORDS / "fuse"
    with suppress(FileNotFoundError):  # It burns down by a byte with each message.
        if not (left := fuse.stat().st_size):
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        os.truncate(fuse, left - 1)
    with suppress(BrokenPipeError):
        os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def update(session, kind, /, **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}
    send(method="session/update", params=params)


def review(marker, prompt):
    if "hopeless" in prompt or Path("flaw").exists():
        return f"{marker} REJECT: Remove the flaw."
    blobs = {}
    for path in Path().iterdir():
        if path.name not in (".git", ".env") and not path.name.startswith("made-by-"):
            content = path.read_bytes()
            blobs[path.name] = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
    note("approved", json.dumps(blobs))
    return f"{marker} APPROVE"


def work(session, prompt, earlier):
    orders = [each for each in earlier if "Do no work yet" not in each]
    if "the same message" not in prompt and set(JOB.findall(prompt)) & set(
        JOB.findall(str(orders))
    ):
        note("complaints", f"A session was told twice: {prompt}")
    told = str([*earlier, prompt])
    if "Remove the flaw" in told:
        Path("flaw").unlink(missing_ok=True)
    elif "flawed" in told:
        Path("flaw").touch()
    is_full = "enormous" in str([*orders, prompt])
    update(session, "usage_update", used=190_000 if is_full else 1000, size=200_000)
    for job in dict.fromkeys(JOB.findall(told)):
        call = {"toolCallId": os.urandom(4).hex(), "kind": "edit", "title": job}
        Path(job).write_text("half")
        update(session, "tool_call", status="in_progress", **call)
        time.sleep(0.02)
        Path(job).write_text("whole")
        if CODE.exists():
            Path("code.py").write_text(f"# {len(list(Path().glob('job-*')))}\n{CODE.read_text()}")
        update(session, "tool_call_update", status="completed", **call)
        if cancelled.wait(5 if is_full else 0):
            break
    return "ANSWER 1: Done." if "ANSWER 1" in told else "Done."


def answer(session, prompt):
    memory = RECORDS / session
    earlier = [json.loads(line) for line in memory.read_text().splitlines()]
    note(session, json.dumps(prompt))
    if marker := re.search(r"VERDICT-[0-9a-f]{16}:", prompt):
        return review(marker[0], prompt)
    if "Write a handoff note" in prompt or "Do no work yet" in prompt:
        return "Ready."
    return work(session, prompt, earlier)


def result_of(method, params):
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    if method == "session/new":
        (RECORDS / (session := f"session-{os.urandom(8).hex()}")).touch()
        return {"sessionId": session}
    if method == "session/prompt":
        text = answer(params["sessionId"], params["prompt"][-1]["text"])
        update(params["sessionId"], "agent_message_chunk", content={"type": "text", "text": text})
        return {"stopReason": "cancelled" if cancelled.is_set() else "end_turn"}
    return {}


def listen(requests):
    for line in sys.stdin:
        with suppress(ValueError):  # The worker was killed in the middle of the line.
            message = json.loads(line)
            if message["method"] == "session/cancel":
                cancelled.set()
            else:
                cancelled.clear()
                requests.put(message)
    requests.put(None)


def main():
    try:
        seat = os.open(RECORDS / f"{Path.cwd().name}.seat", os.O_CREAT)
        fcntl.flock(seat, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        note("complaints", f"Two agents were in {Path.cwd()} at once.")
    requests = queue.Queue()
    threading.Thread(target=listen, args=[requests], daemon=True).start()
    while request := requests.get():
        send(id=request["id"], result=result_of(request["method"], request["params"]))
    time.sleep(0.02)
    if os.getppid() != WORKER:
        time.sleep(300)


main()
