"""The script that people write instead: rows.csv in, out.jsonl out, with no resume and no budget."""

import asyncio
import csv
import json
import sys

from openai import AsyncOpenAI

SCHEMA = {"type": "object", "properties": {"label": {"type": "string"}}, "required": ["label"], "additionalProperties": False}


async def classify(client: AsyncOpenAI, slots: asyncio.Semaphore, row: dict[str, str]) -> dict[str, object]:
    async with slots:
        reply = await client.chat.completions.create(
            model="m",
            messages=[{"role": "user", "content": f"Classify {json.dumps(row['text'])}"}],
            response_format={"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA, "strict": True}},
        )
    return {"input": row, "output": json.loads(reply.choices[0].message.content)}


async def main(concurrency: int) -> None:
    client, slots = AsyncOpenAI(), asyncio.Semaphore(concurrency)
    with open("rows.csv", newline="") as rows:
        results = await asyncio.gather(*(classify(client, slots, row) for row in csv.DictReader(rows)))
    with open("out.jsonl", "w") as out:
        out.writelines(json.dumps(result) + "\n" for result in results)


asyncio.run(main(int(sys.argv[1])))
