"""Moves columns out of each kind of table, and answers back into it."""

import contextlib
import json
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


class Frame(ABC):
    """A caller's table, which is never changed."""

    def __init__(self, data: Any, names: Sequence[object]) -> None:
        self.data = data
        self.labels = list(names)
        self.names = [str(name) for name in names]

    @abstractmethod
    def column(self, name: str) -> Any:
        """Return one as an Arrow array."""

    @abstractmethod
    def joined(self, answers: Any, positions: Any) -> Any:
        """Return the rows at these positions, or all if that is None, with the columns of an Arrow table added."""

    @abstractmethod
    def like(self, table: Any) -> Any:
        """Return an Arrow table as this kind."""

    def write(self, names: Sequence[str], position: str | None, path: Path) -> None:
        if twice := [name for name in names if self.names.count(name) > 1]:
            raise ValueError(f"the table has more than one column named {twice[0]!r}; rename one")
        columns = {name: _with_offsets(self.column(name)) for name in names}
        if position:
            columns[position] = pa.array(range(len(self.data)), pa.int64())
        pq.write_table(pa.table(columns), path)


def _with_offsets(column: Any) -> Any:
    """Spell out local times. Parquet would move them to UTC, and so perhaps to another day."""
    if not pa.types.is_timestamp(column.type) or column.type.tz in (None, "UTC", "+00:00"):
        return column
    return pa.array([None if moment is None else moment.isoformat() for moment in column.to_pylist()], pa.string())


def _is_missing(value: object) -> bool:
    """Know NaN, and the NaT and NA of pandas, which its `to_dict` leaves in rows."""
    pandas = sys.modules.get("pandas")
    return (isinstance(value, float) and math.isnan(value)) or (pandas is not None and (value is pandas.NaT or value is pandas.NA))


def _array_of(values: list[Any]) -> Any:
    """Make text of a mix of kinds, which Arrow would refuse or, for dates and numbers, convert."""
    kinds = {type(value) for value in values if value is not None}
    if len(kinds) == 1 or not any(issubclass(kind, date | time | timedelta) for kind in kinds):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return pa.array(values, from_pandas=True)
    return pa.array([None if value is None else str(value) for value in values], pa.string())


class ArrowFrame(Frame):
    def column(self, name: str) -> Any:
        return self.data[name]

    def joined(self, answers: Any, positions: Any) -> Any:
        table = self.data if positions is None else self.data.take(positions)
        for name in answers.column_names:
            table = table.append_column(name, answers[name])
        return table

    def like(self, table: Any) -> Any:
        return table


class PolarsFrame(Frame):
    def column(self, name: str) -> Any:
        return self.data[name].to_arrow()

    def joined(self, answers: Any, positions: Any) -> Any:
        return (self.data if positions is None else self.data[positions.to_pylist()]).hstack(self.like(answers))

    def like(self, table: Any) -> Any:
        return sys.modules["polars"].from_arrow(table)


class PandasFrame(Frame):
    def column(self, name: str) -> Any:
        series = self.data.iloc[:, self.names.index(name)]
        if series.dtype != object:
            with contextlib.suppress(pa.ArrowException, OverflowError):
                return pa.array(series, from_pandas=True)
        return _array_of([None if missing else value for value, missing in zip(series, series.isna(), strict=True)])

    def joined(self, answers: Any, positions: Any) -> Any:
        frame = self.data.copy() if positions is None else self.data.take(positions.to_numpy())
        for name, series in self.like(answers).items():
            # A bare array is placed by position, whatever the index holds.
            frame[name] = series.array
        return frame

    def like(self, table: Any) -> Any:
        pandas = sys.modules["pandas"]
        nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
        frame = table.to_pandas(types_mapper=nullable.get)
        for field in table.schema:
            if pa.types.is_nested(field.type):
                frame[field.name] = pandas.Series(table[field.name].to_pylist(), dtype=object)
        return frame


class Rows(list[dict[str, Any]]):
    """A list that `batch_of` can know again, which a plain one cannot be."""


class ListFrame(Frame):
    def column(self, name: str) -> Any:
        label = self.labels[self.names.index(name)]
        return _array_of([None if _is_missing(value := row.get(label)) else value for row in self.data])

    def joined(self, answers: Any, positions: Any) -> Any:
        rows = self.data if positions is None else [self.data[at] for at in positions.to_pylist()]
        return Rows({**row, **answer} for row, answer in zip(rows, answers.to_pylist(), strict=True))

    def like(self, table: Any) -> Any:
        return Rows(table.to_pylist())


def frame_of(data: Any) -> Frame:
    for module, kind in (("pandas", PandasFrame), ("polars", PolarsFrame)):
        if module in sys.modules and isinstance(data, sys.modules[module].DataFrame):
            return kind(data, list(data.columns))
    if isinstance(data, pa.Table):
        return ArrowFrame(data, data.column_names)
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        return ListFrame(data, list(dict.fromkeys(name for row in data for name in row)))
    raise TypeError(f"data must be a pandas or Polars DataFrame, an Arrow table, a list of dicts or a path, not {type(data).__name__}")


def read_export(path: Path, names: list[str]) -> Any:
    """Read columns of a Parquet export, with lists and objects in place of their JSON."""
    with pq.ParquetFile(path) as file:
        table = file.read(names)
        leaves = map(file.schema.column, range(file.metadata.num_columns))
        nested = [column.path for column in leaves if column.logical_type.type == "JSON" and column.path in names]
    for name in nested:
        texts = table[name].to_pylist()
        try:
            column = pa.array([None if text is None else json.loads(text) for text in texts])
        except (pa.ArrowException, OverflowError):
            column = pa.array(texts, pa.string())  # Values of mixed kinds stay JSON.
        table = table.set_column(table.column_names.index(name), name, column)
    return table


def exported_names(path: Path) -> list[str]:
    return list(pq.read_schema(path).names)
