"""Writes, into the folder named, the files that TestFilesFromPython reads."""

import datetime as dt
import os
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl.utils.datetime import CALENDAR_MAC_1904

os.chdir(sys.argv[1])
moment = dt.datetime(1969, 7, 20, 20, 17, 40, 250000)


def write(name, columns, **options):
    pq.write_table(pa.table(columns), name + ".parquet", **options)


write(
    "numbers",
    {
        "i8": pa.array([-128], pa.int8()),
        "u32": pa.array([2**32 - 1], pa.uint32()),
        "u64": pa.array([2**64 - 1], pa.uint64()),
        "f16": pa.array([-1.5], pa.float16()),
        "f32": pa.array([0.1], pa.float32()),
        "f64": [1e-7],
        "cents": pa.array([Decimal("-0.50")], pa.decimal128(5, 2)),
        "wide": pa.array([Decimal("12345678901234567890.1234567890")], pa.decimal128(38, 10)),
    },
)
write(
    "times",
    {
        "day": [moment.date()],
        "clock": pa.array([moment.time()], pa.time32("ms")),
        "local": pa.array([moment], pa.timestamp("ns")),
        "zoned": pa.array([moment], pa.timestamp("ms", "Asia/Tokyo")),
    },
)
write("int96", {"at": [moment]}, use_deprecated_int96_timestamps=True)
write(
    "others",
    {
        "flag": [True],
        "none": pa.nulls(1),
        "kind": pa.array(["a"]).dictionary_encode(),
        "uuid": pa.array([uuid.UUID(int=255).bytes], pa.uuid()),
        "json": pa.array(['{"a": 1.0}'], pa.json_()),
        "bytes": [b"\xff\x00"],
    },
)
nested = {
    "grid": [[[1, None], [], None], [], None],
    "people": [[{"name": "a", "tags": ["x", "y"]}, {"name": None, "tags": []}], [None], None],
    "point": [{"y": 1, "x": None}, {"y": None, "x": 2}, None],
    "map": pa.array([[("k", [1]), ("l", None)], [], None], pa.map_(pa.string(), pa.list_(pa.int32()))),
}
write("nested", nested)
write("nested-old", nested, use_compliant_nested_type=False, row_group_size=2)
write("nested-empty-pages", nested, data_page_version="2.0", data_page_size=1)


period = pa.field("month", pa.int64(), metadata={"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'})
spans = pa.schema([("laps", pa.list_(pa.duration("ms"))), ("wait", pa.duration("s")), period])
pq.write_table(pa.table([[[660_000]], [660], [660]], schema=spans), "spans.parquet")


def patch(name, old, new):
    path = Path(name + ".parquet")
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


# Spark marks a page as compressed though it has no bytes of values to decompress.
nulls = {"n": pa.array([None, None], pa.int32()), "list": pa.array([[], None], pa.list_(pa.int32()))}
write("only-nulls", nulls, data_page_version="2.0", use_dictionary=False, write_statistics=False)
patch("only-nulls", b"\x12\x1c\x00\x00\x00", b"\x11\x1c\x00\x00\x00")
write("bad-dictionary", {"text": ["kettle"]}, compression="none", write_page_checksum=True, write_statistics=False)
patch("bad-dictionary", b"kettle", b"kittle")

count = range(3000)
many = {"n": count, "text": [None if n % 7 == 0 else f"row {n}" for n in count], "list": [[n] * (n % 3) for n in count]}
for at, codec in enumerate(["none", "snappy", "gzip", "brotli", "lz4", "zstd"]):
    write(
        "many-" + codec,
        many,
        compression=codec,
        row_group_size=1100,
        data_page_size=512,
        write_batch_size=50,
        data_page_version=["1.0", "2.0"][at % 2],
        use_dictionary=at % 3 == 0,
    )

for name in ("1900", "1904"):
    book = openpyxl.Workbook()
    if name == "1904":
        book.epoch = CALENDAR_MAC_1904
    book.active.append(["text", "code", "price", "ok", "day", None, "at", "clock", "span"])
    book.active.append([" a\n<é> ", "007", 19.99, True, moment.date(), None, moment, dt.time(9, 5), dt.timedelta(hours=30)])
    book.save(name + ".xlsx")
book.active["B2"] = "=1+1"
book.save("formula.xlsx")
