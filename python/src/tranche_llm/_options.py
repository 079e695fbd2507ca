"""The options of `tranche run`, as keywords."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict

Location = str | os.PathLike[str]


class Model(Protocol):
    """A Pydantic model."""

    @classmethod
    def model_json_schema(cls) -> dict[str, Any]: ...


class Options(TypedDict, total=False):
    """Each is the flag of the same name, which `tranche run --help` describes."""

    schema: str | Mapping[str, Any] | type[Model]
    model: str
    system: str
    file: Location
    budget: str | float | Sequence[str]
    pilot: int
    pilot_gold: str
    pilot_by: str

    pack: int
    agree: str | float
    risk: str | float
    embed: str
    first: str
    dedupe: bool
    delivery: Literal["live", "flex", "batch"]
    deadline: str

    confidence: bool
    votes: int
    temperature: float
    attach: str | Sequence[str]
    corrections: str

    where: str
    limit: int
    query: str
    table: str
    include: str | Sequence[str]
    id_field: str
    skip_invalid: bool
    split: int
    split_overlap: int
    split_column: str
    group_by: str
    markup: Literal["text", "source"]
    hidden: bool

    input_format: Literal["csv", "tsv", "jsonl", "json", "xlsx", "parquet"]
    delimiter: str
    encoding: str
    sheet: str | int
    header_row: int
    no_header: bool
    all_rows: bool

    output: Location
    columns: str | Sequence[str]
    explode: str
    output_table: str
    format: Literal["jsonl", "csv", "xlsx", "parquet", "parquet-ready"]

    retry_failed: bool
    fresh: bool
    batch_id: str
    allow_failures: int | str
    quiet: bool

    item_budget: str | float | Sequence[str]
    price: str | tuple[float, float]
    concurrency: int
    max_output_tokens: int
    max_retries: int
    timeout: str | float
    fallback_profile: str

    tool: str | Sequence[str]
    approve: str | Sequence[str]
    workspace: Location
    max_turns: int
    no_sandbox: bool

    batch_file: Location | Sequence[Location]
    batch_query: str | Sequence[str]
    batch_max_concurrency: int
    batch_continue_on_error: bool

    store: Location
    config: Location


def flags(options: Mapping[str, object]) -> list[str]:
    """Spell keywords as flags. One that is None is left out."""
    words = []
    for name, value in options.items():
        if name == "price" and isinstance(value, tuple):
            value = ",".join(map(str, value))
        for each in value if isinstance(value, list | tuple) else [value]:
            if name.endswith("budget") and isinstance(each, int | float):
                each = f"{each:f}usd"
            if each is not None:
                words.append(f"--{name.replace('_', '-')}={str(each).lower() if isinstance(each, bool) else each}")
    return words


def with_schema_file(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Move a JSON Schema into a file, since it may be too long for a command line."""
    schema = options.get("schema")
    if schema is None or isinstance(schema, str):
        return dict(options)
    path = folder / "schema.json"
    path.write_text(json.dumps(schema if isinstance(schema, Mapping) else schema.model_json_schema()), encoding="utf-8")
    return {**options, "schema": f"@{path}"}
