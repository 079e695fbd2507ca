"""The script that people write instead: rows.csv in, out.jsonl out, with no resume and no budget.

Its arguments are the number of calls at once and, optionally, a table of labels with examples.
"""

import asyncio
import csv
import json
import sys
from typing import Any

from openai import AsyncOpenAI


def read(path: str) -> list[dict[str, str]]:
    with open(path, newline="") as rows:
        return list(csv.DictReader(rows))


async def main(concurrency: int, labels: list[dict[str, str]]) -> None:
    client, slots = AsyncOpenAI(max_retries=10), asyncio.Semaphore(concurrency)
    choices = {"enum": [label["label"] for label in labels]} if labels else {}
    schema = {
        "type": "object",
        "properties": {"label": {"type": "string", **choices}},
        "required": ["label"],
        "additionalProperties": False,
    }
    guide = "\n".join(f"{label['label']}: {label['examples']}" for label in labels)
    opening: list[Any] = [{"role": "system", "content": guide}] if labels else []

    async def classify(row: dict[str, str]) -> dict[str, object]:
        async with slots:
            reply = await client.chat.completions.create(
                model="m",
                messages=[*opening, {"role": "user", "content": f"Classify {json.dumps(row['text'])}"}],
                response_format={"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": True}},
            )
        return {"input": row, "output": json.loads(reply.choices[0].message.content)}

    results = await asyncio.gather(*map(classify, read("rows.csv")))
    with open("out.jsonl", "w") as out:
        out.writelines(json.dumps(result) + "\n" for result in results)


asyncio.run(main(int(sys.argv[1]), read(sys.argv[2]) if len(sys.argv) > 2 else []))
