"""Prints a Parquet or xlsx file as JSON, the way pyarrow or openpyxl reads it."""

import json
import sys

path = sys.argv[1]
if path.endswith(".parquet"):
    import pyarrow.parquet as pq

    table = pq.ParquetFile(path).read()
    table.validate(full=True)
    names, types = table.column_names, [str(field.type) for field in table.schema]
    rows = list(zip(*(column.to_pylist() for column in table.columns), strict=False))
else:
    import openpyxl
    from openpyxl.utils.escape import unescape

    header, *body = openpyxl.load_workbook(path).active.iter_rows()
    names = [cell.value for cell in header]
    types = ["".join(sorted({cell.data_type for cell in column if cell.value is not None})) for column in zip(*body, strict=False)]
    # openpyxl leaves the format's _xHHHH_ escapes to its caller.
    rows = [[unescape(cell.value) if isinstance(cell.value, str) else cell.value for cell in row] for row in body]
json.dump({"names": names, "types": types, "rows": rows}, sys.stdout)
