"""Starts the tranche program, and reads what it prints."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ._errors import TrancheError

PROGRAM = Path(__file__).parent / "bin" / ("tranche.exe" if sys.platform == "win32" else "tranche")

Event = dict[str, Any]

# In a group of its own the program gets no Ctrl-C from the terminal, so that one press is one signal.
_OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    _INTERRUPT, _OWN_GROUP = signal.CTRL_BREAK_EVENT, {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _INTERRUPT, _OWN_GROUP = signal.SIGINT, {"start_new_session": True}


class Runner:
    """Runs the program, one command at a time. `interrupt` may be called from any thread."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path.cwd()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._interrupted = False

    def interrupt(self) -> None:
        """Have the batch pause once its calls in flight have ended or, the second time, at once."""
        with self._lock:
            self._interrupted = True
            if self._process:
                self._process.send_signal(_INTERRUPT)

    def value(self, *arguments: str) -> Any:
        """Return the JSON value that a command prints."""
        lines: list[bytes] = []
        status, complaint = self._run([arguments[0], "--json", *arguments[1:]], None, lines.append)
        value = json.loads(b"".join(lines) or b"null")
        if status == 0:
            return value
        raise _error(value.get("error") if isinstance(value, dict) else None, status, complaint)

    def events(self, arguments: Sequence[str], data: Path | None, show: Callable[[Event], None]) -> tuple[int, dict[str, Event]]:
        """Run `tranche run`, and return its exit status and the last event of each kind."""
        last: dict[str, Event] = {}

        def take(line: bytes) -> None:
            event = json.loads(line)
            last[event["event"]] = event
            show(event)

        status, complaint = self._run(["run", "--events", *arguments], data, take)
        if "error" in last or (status != 0 and "result" not in last):
            raise _error(last.get("error"), status, complaint)
        return status, last

    def _run(self, arguments: Sequence[str], data: Path | None, take: Callable[[bytes], None]) -> tuple[int, str]:
        with open(data or os.devnull, "rb") as rows, tempfile.TemporaryFile() as complaints:
            with self._lock:
                if self._interrupted:
                    raise TrancheError("interrupted", "the call was cancelled")
                process = self._process = subprocess.Popen(
                    [PROGRAM, *arguments], cwd=self.folder, stdin=rows, stdout=subprocess.PIPE, stderr=complaints, **_OWN_GROUP
                )
            try:
                for line in process.stdout or ():
                    take(line)
            except BaseException:
                self.interrupt()
                raise
            finally:
                self._await(process)
            complaints.seek(0)
            return process.returncode, complaints.read().decode(errors="replace")

    def _await(self, process: "subprocess.Popen[bytes]") -> None:
        try:
            process.communicate()
        except BaseException:
            process.kill()
            process.wait()
            raise


def _error(described: Event | None, status: int, complaint: str) -> TrancheError:
    if described:
        return TrancheError(described["code"], described["message"], described.get("remedies") or ())
    return TrancheError("crashed", f"the tranche program ended with status {status}; call again to resume\n{complaint[-2000:]}".strip())


def main() -> None:
    """Stand in for the program, as the command `tranche`."""
    if sys.platform != "win32":
        os.execv(PROGRAM, ["tranche", *sys.argv[1:]])
    with contextlib.suppress(KeyboardInterrupt):
        sys.exit(subprocess.call([PROGRAM, *sys.argv[1:]]))
