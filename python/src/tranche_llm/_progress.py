"""A progress bar with the spend, in a notebook or a terminal."""

import html
import shutil
import sys
from typing import Any

from ._process import Event

_BAR_WIDTH = 20


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._drawn = False
        self._handle: Any = None

    def show(self, event: Event) -> None:
        if self._quiet:
            return
        if event["event"] == "progress":
            self._draw(event["done"], event["total"], ", ".join(filter(None, [event["summary"], event["waiting"]])))
        elif event["event"] == "result":
            batch = event["batch"]
            counts, cost = batch["counts"], batch["usage"]["cost_usd"]
            done = counts["succeeded"] + counts["failed"] + counts["skipped"]
            spent = f"{batch['usage']['tokens']:,} tokens" if cost is None else f"${cost:,.{2 if cost >= 1 else 4}f}"
            self._draw(
                done,
                counts["total"],
                f"{done:,} of {counts['total']:,} rows, {counts['failed']:,} failed, {spent} spent, batch {batch['batch_id']}",
            )

    def close(self) -> None:
        if self._drawn:
            print(file=sys.stderr)

    def _draw(self, done: int, total: int, words: str) -> None:
        ipython: Any = sys.modules.get("IPython")
        if ipython and hasattr(ipython.get_ipython(), "kernel"):
            shown = {"text/html": f'<progress value="{done}" max="{max(total, 1)}"></progress> {html.escape(words)}', "text/plain": words}
            if self._handle:
                self._handle.update(shown, raw=True)
            else:
                self._handle = ipython.display.display(shown, raw=True, display_id=True)
        elif sys.stderr and sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            line = f"[{'#' * (_BAR_WIDTH * done // max(total, 1)):{_BAR_WIDTH}}] {''.join(filter(str.isprintable, words))}"
            print(f"\r{line[:width]:{width}}", end="", file=sys.stderr, flush=True)
            self._drawn = True
