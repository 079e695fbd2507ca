"""A table in, and the same table with its answers out."""

import asyncio
import contextlib
import json
import os
import re
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

from ._batch import Batch, remember
from ._errors import FailedRowsWarning, Paused, TrancheWarning, worded
from ._frames import Frame, exported_names, frame_of, read_export
from ._options import Location, Options, flags, with_schema_file
from ._process import Event, Runner
from ._progress import Progress

Table = TypeVar("Table")

_ANSWER_COLUMN = re.compile(r"output(_.*)?|confidence(_.*)?|piece(_.*)?|item_(state|error|error_code)(_\d+)?", re.DOTALL)
_EXPORT_OPTIONS = ("output", "format", "columns", "output_table")
# With these, and with a job file that may set them, results do not line up with the caller's rows.
_RESHAPING_OPTIONS = ("where", "limit", "split", "explode", "file")
_FAILED_ROWS_STATUS = 1


@dataclass(frozen=True)
class Forecast:
    """What a job would take. `details` is all that `tranche run --dry-run --json` prints."""

    rows: int
    cost: float | None
    cost_range: tuple[float, float] | None
    seconds: float
    details: dict[str, Any] = field(repr=False)


class _Call:
    """One call of `run` or `forecast`. It holds back its warnings, which are for the caller's thread and line."""

    def __init__(self, data: object, prompt: str | None, keep: list[str] | None, options: Options) -> None:
        if unknown := sorted(options.keys() - Options.__annotations__.keys()):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}; the keywords are those of tranche_llm.Options")
        self.runner = Runner()
        self.data = data
        self.frame: Frame | None = None if data is None or isinstance(data, str | os.PathLike) else frame_of(data)
        self.keep = keep or []
        self.options: dict[str, Any] = {name: value for name, value in {**options, "prompt": prompt}.items() if value is not None}
        self.warnings: list[Warning] = []
        self.sent: list[str] = []
        self.position: str | None = None

    def forecast(self) -> Forecast:
        with tempfile.TemporaryDirectory() as folder:
            details = self._execute(Path(folder), {"dry_run": True, "quiet": True})[1]["preflight"]["preflight"]
        cost = details["forecast"]["cost_usd"]
        return Forecast(
            details["rows"],
            cost and cost["expected"],
            cost and (cost["low"], cost["high"]),
            details["forecast"]["seconds"]["expected"],
            details,
        )

    def run(self) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "results.parquet") if self.frame else self._output()
            status, events = self._execute(Path(folder), {"output": output})
            stored = events["result"]["batch"]
            batch = Batch(stored["batch_id"], store=self.options.get("store"), config=self.options.get("config"))
            result = self._joined(self.frame, Path(output)) if self.frame else events["result"]["output"]
            if self.frame and (numbers := _unused("item_row", self.sent)) in exported_names(Path(output)):
                batch.row_numbers = read_export(Path(output), [numbers])[0]
        if not self.frame and "://" not in result:
            result = Path(result)
        elif self.frame and "output" in self.options:
            batch.export(self.options["output"], **{name: self.options.get(name) for name in (*_EXPORT_OPTIONS[1:], "explode")})
        remember(result, batch)
        pause = stored["pause_reason"] or {"code": stored["state"], "message": f"the batch is {stored['state']}"}
        if pause["code"] not in ("completed", "pilot"):
            raise self._paused(pause, events["result"], result, batch)
        if (failures := events["result"]["failures"]) and (status == _FAILED_ROWS_STATUS or pause["code"] == "pilot"):
            causes = "; ".join(f"{group['count']:,} with {group['code']}, such as: {group['message']}" for group in failures)
            self.warnings.append(FailedRowsWarning(worded(f"some rows failed: {causes}. To send them again, pass retry_failed=True", ())))
        return result

    def warn(self) -> None:
        for warning in self.warnings:
            warnings.warn(warning, stacklevel=3)

    def _paused(self, pause: Event, event: Event, rows: Any, batch: Batch) -> Paused:
        counts = event["batch"]["counts"]
        paused = Paused(
            pause["code"],
            f"{pause['message']}. {counts['succeeded']:,} of {counts['total']:,} rows are done, and are in .rows",
            event["remedies"],
        )
        paused.add_note("Call again to resume" + (f", changing {' or '.join(paused.remedies)}" if paused.remedies else "") + ".")
        paused.rows, paused.batch = rows, batch
        return paused

    def _output(self) -> Location:
        if "output" in self.options:
            return str(self.options["output"])
        source = Path(os.fspath(self.data) if isinstance(self.data, str | os.PathLike) else "")
        if not source.name or not source.exists():
            raise TypeError("say where the results go, with output=...; only those of a file or a folder have a place by default")
        return source.with_name(f"{source.stem}.results{source.suffix if source.suffix in ('.jsonl', '.xlsx', '.parquet') else '.csv'}")

    def _execute(self, folder: Path, more: dict[str, Any]) -> tuple[int, dict[str, Event]]:
        options = with_schema_file(self.options, folder)
        rows, source = None, [] if self.data is None else ["--", "-" if self.frame else str(self.data)]
        if self.frame:
            options = {name: value for name, value in options.items() if name not in _EXPORT_OPTIONS}
            rows = self._write(self.frame, options, folder)
        progress = Progress(quiet=bool({**options, **more}.get("quiet")))

        def show(event: Event) -> None:
            if event["event"] == "warning":
                self.warnings.append(TrancheWarning(worded(event["message"], event["remedies"])))
            progress.show(event)

        try:
            return self.runner.events([*flags({**options, **more, "quiet": None}), *source], rows, show)
        finally:
            progress.close()

    def _write(self, frame: Frame, options: dict[str, Any], folder: Path) -> Path:
        """Write the columns that the program says it needs."""
        if missing := [name for name in self.keep if name not in frame.names]:
            raise KeyError(f"keep: the table has no column {missing[0]!r}")
        listed, rows = folder / "columns.json", folder / "rows.parquet"
        listed.write_text(json.dumps(frame.names), encoding="utf-8")
        needed = self.runner.value("run", *flags({**options, "needs": listed}), "--", "-")
        self.sent = [name for name in frame.names if name in needed or name in self.keep]
        if "group_by" not in options and (not self.sent or any(name in options for name in _RESHAPING_OPTIONS)):
            self.position = _unused("row_position", frame.names)
        frame.write(self.sent, self.position, rows)
        return rows

    def _joined(self, frame: Frame, path: Path) -> Any:
        exported = exported_names(path)
        added = [name for name in exported if name not in self.sent and _ANSWER_COLUMN.fullmatch(name)]
        if "group_by" in self.options or (self.position and self.position not in exported):
            shown = [name for name in exported if name in added or name in self.sent or not name.startswith("item_")]
            return frame.like(read_export(path, shown))
        positions = read_export(path, [self.position])[0] if self.position else None
        names = list(frame.names)
        for name in added:
            names.append(_unused(name, names))
        return frame.joined(read_export(path, added).rename_columns(names[len(frame.names) :]), positions)


def _unused(name: str, taken: list[str]) -> str:
    return next(candidate for n in range(1, len(taken) + 2) if (candidate := name if n == 1 else f"{name}_{n}") not in taken)


@overload
def run(data: Location | None, prompt: str | None = None, *, keep: None = None, **options: Unpack[Options]) -> Any: ...
@overload
def run(data: Table, prompt: str | None = None, *, keep: list[str] | None = None, **options: Unpack[Options]) -> Table: ...
def run(data: object, prompt: str | None = None, *, keep: list[str] | None = None, **options: Unpack[Options]) -> Any:
    """Run a prompt on each row, and return the same kind of table with `output_*`, `item_state` and `item_error` added.

    `data` is a pandas or Polars DataFrame, an Arrow table or a list of dicts. For a path, the path of the results is returned.
    Only the columns that the job reads, and those in `keep`, leave the table. The same call again resumes, or returns at once.
    Raises `Paused` if the batch stops early, as at its budget, and warns of rows that failed.
    """
    call = _Call(data, prompt, keep, options)
    try:
        return call.run()
    finally:
        call.warn()


@overload
async def arun(data: Location | None, prompt: str | None = None, *, keep: None = None, **options: Unpack[Options]) -> Any: ...
@overload
async def arun(data: Table, prompt: str | None = None, *, keep: list[str] | None = None, **options: Unpack[Options]) -> Table: ...
async def arun(data: object, prompt: str | None = None, *, keep: list[str] | None = None, **options: Unpack[Options]) -> Any:
    """`run`, to be awaited. Cancelling it pauses the batch."""
    call = _Call(data, prompt, keep, options)
    work = asyncio.ensure_future(asyncio.to_thread(call.run))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        while not work.done():
            call.runner.interrupt()
            with contextlib.suppress(Exception, asyncio.CancelledError):
                await asyncio.shield(work)
        raise
    finally:
        call.warn()


def forecast(data: object, prompt: str | None = None, *, keep: list[str] | None = None, **options: Unpack[Options]) -> Forecast:
    """Check a job, and say what it would take. No model is called."""
    call = _Call(data, prompt, keep, options)
    try:
        return call.forecast()
    finally:
        call.warn()
