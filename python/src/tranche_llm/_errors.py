"""Exceptions and warnings, with their remedies in Python's terms."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._options import Options

if TYPE_CHECKING:
    from ._batch import Batch

_FLAG = re.compile(r"(?<![\w-])--([a-z]+(?:-[a-z]+)*)")
_SWITCHES = {name for name, kind in Options.__annotations__.items() if kind is bool}
_CALLS = {"retry": "run(..., retry_failed=True)", "resume": "run(...) again", "start": "run(...) again", "report": "Batch.report()"}


def _keyword(option: str, value: str = "") -> str:
    name = option.replace("-", "_")
    if name in _SWITCHES:
        return f"{name}=True"
    return f"{name}={value if value.isdigit() else repr(value) if value else '...'}"


def _spelt(remedy: Mapping[str, Any]) -> tuple[str, str]:
    """Return a remedy as the program words it, and as Python would."""
    if option := remedy.get("option"):
        return f"--{option} {remedy.get('value', '')}".strip(), _keyword(option, remedy.get("value", ""))
    command = " ".join(["tranche", *remedy["command"]])
    return command, _CALLS.get(remedy["command"][0], command)


def worded(message: str, remedies: Sequence[Mapping[str, Any]]) -> str:
    for typed, called in map(_spelt, remedies):
        message = message.replace(typed, called)
    return _FLAG.sub(lambda flag: _keyword(flag[1]) if flag[1].replace("-", "_") in Options.__annotations__ else flag[0], message)


class TrancheError(Exception):
    """Something stopped the job. `code` is stable, such as "invalid_job", and `remedies` lists what may mend it."""

    def __init__(self, code: str, message: str, remedies: Sequence[Mapping[str, Any]] = ()) -> None:
        super().__init__(worded(message, remedies))
        self.code = code
        self.remedies = [_spelt(remedy)[1] for remedy in remedies]

    def __reduce__(self) -> tuple[Any, ...]:
        return TrancheError, (self.code, str(self)), {"remedies": self.remedies}


class Paused(TrancheError):
    """The batch stopped before its end. `rows` is what `run` would have returned, with the answers so far."""

    rows: Any
    batch: "Batch"


class TrancheWarning(UserWarning):
    """Something about the job is worth a look."""


class FailedRowsWarning(TrancheWarning):
    """Some rows have no answer. Their `item_error` says why."""
