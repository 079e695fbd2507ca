"""A stored batch: its cost, report, score and corrections."""

import json
import os
import weakref
from collections.abc import Mapping
from typing import Any

from ._errors import TrancheError
from ._options import Location, flags
from ._process import Runner


class Batch:
    """One run of a job, by its id. What the methods return is what the commands of the same names print with --json."""

    def __init__(self, id: str, *, store: Location | None = None, config: Location | None = None) -> None:
        self.id = id
        self._place = flags({"store": store, "config": config})
        self._runner = Runner()
        # The batch's row for each line of the table that `run` returned, which `explode` makes differ.
        self.row_numbers: Any = None

    def __repr__(self) -> str:
        return f"Batch({self.id!r})"

    def _call(self, command: str, *arguments: str, **options: object) -> Any:
        return Runner(self._runner.folder).value(command, *self._place, *flags(options), "--", self.id, *arguments)

    def show(self) -> dict[str, Any]:
        """Return its state, counts, usage and history."""
        return dict(self._call("show"))

    @property
    def state(self) -> str:
        return str(self.show()["state"])

    @property
    def cost(self) -> float | None:
        """The dollars spent so far, or None if the model's price is unknown."""
        cost = self.show()["usage"]["cost_usd"]
        return None if cost is None else float(cost)

    def report(self) -> dict[str, Any]:
        """Return the count of each label, failures by cause, tokens and latency."""
        return dict(self._call("report"))

    def score(self, gold: str, field: str | None = None) -> dict[str, Any]:
        """Measure the answers against a column of right ones, or against "corrections"."""
        try:
            return dict(self._call("score", gold=gold, field=field))
        except TrancheError as error:
            if "has no column" in str(error):
                error.remedies.append(f"run(..., keep=[{gold!r}])")
                error.add_note(
                    f"Only the columns that a job needs leave a frame. Run it again with keep=[{gold!r}]; its answers are reused."
                )
            raise

    def correct(self, row: int, **values: object) -> dict[str, Any]:
        """Change fields of the answer in a row, counted from 0 as `iloc` does. With no values, accept the answer."""
        typed = [f"{field}={_as_typed(value)}" for field, value in values.items()]
        number = row + 1 if self.row_numbers is None else self.row_numbers[row].as_py()
        return dict(self._call("correct", row=number, set=typed, accept=not values))

    def correct_from(self, path: Location) -> dict[str, Any]:
        """Record the answers that were changed in a file that `export` wrote."""
        return dict(self._call("correct", **{"from": path}))

    def undo(self) -> dict[str, Any]:
        """Take back the last correction."""
        return dict(self._call("correct", undo=0))

    def corrections(self) -> list[dict[str, Any]]:
        """Return the items that a person has corrected, each with its `output` and `model_output`."""
        return list(self._call("items", where="corrected"))

    def export(self, path: Location, **options: object) -> dict[str, Any]:
        """Write the results to a file or a database, with the options of `tranche export`."""
        return dict(self._call("export", str(path), **options))


def _as_typed(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


_batches: dict[int, Batch] = {}
_by_path: dict[str, Batch] = {}


def remember(result: object, batch: Batch) -> None:
    if isinstance(result, str | os.PathLike):
        _by_path[str(result)] = batch
        return
    _batches[id(result)] = batch
    weakref.finalize(result, _batches.pop, id(result), None)


def batch_of(result: object) -> Batch:
    """Return the batch behind something that `run` returned."""
    known: Mapping[Any, Batch] = _by_path if isinstance(result, str | os.PathLike) else _batches
    batch = known.get(str(result) if known is _by_path else id(result))
    if batch is None:
        raise ValueError("this is not what run() returned, but perhaps a copy of it; pass the result itself, or use Batch(id)")
    return batch
