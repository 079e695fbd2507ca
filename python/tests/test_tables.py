import datetime
import decimal
import enum
import re
import subprocess
from pathlib import Path
from typing import Literal

import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
import tranche_llm
from tranche_llm._process import PROGRAM

TEXTS = ["I was charged twice!", "It crashes", "I was charged twice!", "Nothing loads at all"]
LABELS = ["billing", "bug", "billing", "bug"]
SCHEMA = "label: billing|bug, urgent: bool, words: int, tags: [string]"
ADDED = ["output_label", "output_urgent", "output_words", "output_tags", "item_state", "item_error", "item_error_code"]


def tickets():
    return pd.DataFrame(
        {
            "text": TEXTS,
            "secret": ["s3cr3t-" + text for text in TEXTS],
            "when": pd.date_range("2026-01-01", periods=4, tz="Europe/Paris"),
            "kind": pd.Categorical(["x", "y", "x", None]),
            "amount": [decimal.Decimal("1.10")] * 4,
            "thing": [object()] * 4,
            7: pd.array([1, None, 3, 4], "Int8"),
        },
        index=pd.Index([9, 2, 2, 5], name="repeated"),
    )


@pytest.mark.parametrize(
    "frame", [tickets(), tickets().sample(frac=1, random_state=1), tickets().set_index(["kind", "when"]), tickets()[:0]]
)
def test_pandas_keeps_its_index_order_and_types(frame):
    before = frame.copy()
    result = tranche_llm.run(frame, "Classify {text}", schema=SCHEMA)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result[list(frame.columns)], before, check_column_type=False)
    assert list(result.columns[len(frame.columns) :]) == ADDED
    assert list(result.output_label) == [LABELS[TEXTS.index(text)] for text in frame.text]
    assert (str(result.output_urgent.dtype), str(result.output_words.dtype)) == ("boolean", "Int64")
    assert list(result.output_tags) == [["a", "b"]] * len(frame)


def test_polars_arrow_and_lists_come_back_as_they_came(provider):
    rows = [{"text": text, "day": datetime.date(2026, 1, n + 1)} for n, text in enumerate(TEXTS)]
    polars = tranche_llm.run(pl.DataFrame(rows), "Classify {text}", schema=SCHEMA)
    assert polars.select("text", "day").equals(pl.DataFrame(rows))
    assert polars.schema["output_tags"] == pl.List(pl.String)
    arrow = tranche_llm.run(pa.Table.from_pylist(rows), "Classify {text}", schema=SCHEMA)
    listed = tranche_llm.run(rows, "Classify {text}", schema=SCHEMA)
    assert listed == arrow.to_pylist() == polars.to_dicts()
    assert [row["output_label"] for row in listed] == LABELS
    assert list(rows[0]) == ["text", "day"]
    assert len({tranche_llm.batch_of(result).id for result in (polars, arrow, listed)}) == 1
    assert len(provider.prompts) == len(TEXTS)


def test_a_path_gives_a_path():
    tickets()[["text"]].to_csv("tickets.csv", index=False)
    result = tranche_llm.run("tickets.csv", "Classify {text}", schema=SCHEMA)
    assert result == Path("tickets.results.csv")
    assert list(pd.read_csv(result).output_label) == LABELS
    assert tranche_llm.batch_of(result).state == "completed"


def test_only_the_columns_that_are_needed_leave_the_frame():
    tranche_llm.run(tickets(), "Classify {text} of {when}", schema=SCHEMA, output="out.csv")
    assert list(pd.read_csv("out.csv").columns[:3]) == ["text", "when", "output_label"]
    assert not any(b"s3cr3t" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


class Team(enum.Enum):
    BILLING = "billing"
    BUG = "bug"


class Item(pydantic.BaseModel):
    name: str


class Ticket(pydantic.BaseModel):
    label: Team
    urgent: bool | None
    items: list[Item]


class Plain(pydantic.BaseModel):
    label: Literal["billing", "bug"]


@pytest.mark.parametrize("schema", [Ticket, Plain, Plain.model_json_schema()])
def test_a_schema_may_be_a_model_or_json_schema(schema):
    result = tranche_llm.run(tickets(), "Classify {text}", schema=schema)
    assert list(result.output_label) == LABELS
    assert tranche_llm.batch_of(result).report()["fields"]["label"]["counts"] == {"billing": 2, "bug": 2}


def test_rows_that_are_chosen_or_repeated_keep_their_index():
    frame = pd.DataFrame({"text": ["#a #b", "none", "#c"], "n": [1, 2, 3]}, index=["x", "y", "z"])
    nested = tranche_llm.run(frame, "List {text}", schema=Ticket, where="n != 2")
    assert nested.output_items.to_dict() == {"x": [{"name": "a"}, {"name": "b"}], "z": [{"name": "c"}]}
    exploded = tranche_llm.run(frame, "List {text}", schema="items: [{name}]", explode="items")
    assert list(zip(exploded.index, exploded.n, exploded.output_name.fillna(""), strict=True)) == [
        ("x", 1, "a"),
        ("x", 1, "b"),
        ("y", 2, ""),
        ("z", 3, "c"),
    ]
    grouped = tranche_llm.run(frame.assign(n=[1, 1, 2]), "Sum up {rows}", schema="words: int", group_by="n")
    assert list(grouped["count"]) == [2, 1]
    pieces = tranche_llm.run(frame.assign(text=["Short.", "A long text. " * 25, "Short."]), "Count {text}", schema="words: int", split=50)
    assert list(zip(pieces.index, pieces.piece, strict=True)) == [("x", 1), ("y", 1), ("y", 2), ("z", 1)]


def test_a_second_job_does_not_overwrite_the_first_ones_columns():
    first = tranche_llm.run(tickets(), "Classify {text}", schema="label: billing|bug")
    second = tranche_llm.run(first, "Check {output_label}", schema="label: billing|bug")
    assert (list(second.output_label), list(second.output_label_2)) == (LABELS, ["bug"] * 4)


def test_a_column_of_mixed_kinds_is_sent_as_text(provider):
    result = tranche_llm.run(pd.DataFrame({"text": ["charged", 12, None]}), "Classify {text}", schema=SCHEMA)
    assert sorted(provider.prompts) == ['Classify "12"', 'Classify "charged"']
    assert list(result.item_state) == ["succeeded", "succeeded", "skipped"]


def test_values_are_sent_as_the_table_shows_them(provider):
    local = pd.to_datetime(["2024-03-31 21:00"]).tz_localize("America/New_York")
    tranche_llm.run(pd.DataFrame({"v": local}), "{v}", schema=SCHEMA)
    tranche_llm.run(pd.DataFrame({"v": [datetime.datetime(2024, 1, 2, 15, 30), 2025]}), "{v}", schema=SCHEMA)
    tranche_llm.run([{2024: "a", "t": "b"}], "{t} {2024}", schema=SCHEMA)
    assert sorted(provider.prompts) == ['"2024-01-02 15:30:00"', '"2024-03-31T21:00:00-04:00"', '"2025"', '"b" "a"']


def test_a_missing_date_in_a_list_is_not_sent_as_text(provider):
    rows = [{"v": value} for value in (pd.Timestamp("2024-01-02 15:30"), pd.NaT, pd.NA, float("nan"))]
    assert [row["item_state"] for row in tranche_llm.run(rows, "{v}", schema=SCHEMA)] == ["succeeded"] + ["skipped"] * 3
    assert provider.prompts == ['"2024-01-02T15:30:00"']


def test_a_group_keeps_a_column_that_is_named_like_an_added_one():
    grouped = tranche_llm.run(pd.DataFrame({"item_name": ["a", "b"], "text": "x"}), "{rows}", schema=SCHEMA, group_by="item_name")
    assert list(grouped["item_name"]) == ["a", "b"]


def test_a_correction_counts_the_lines_of_an_exploded_table():
    frame, job = pd.DataFrame({"text": ["#a #b", "#c"]}), {"schema": "label: billing|bug, items: [{name}]", "explode": "items"}
    tranche_llm.batch_of(tranche_llm.run(frame, "{text}", **job)).correct(1, label="billing")
    assert list(tranche_llm.run(frame, "{text}", **job).output_label) == ["billing", "billing", "bug"]


def test_every_flag_is_a_keyword():
    flags = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", subprocess.check_output([PROGRAM, "run", "--help"], text=True), re.MULTILINE))
    own = {"prompt", "dry-run", "yes", "events", "needs", "json", "help"}
    assert {flag.replace("-", "_") for flag in flags - own} == set(tranche_llm.Options.__annotations__)
