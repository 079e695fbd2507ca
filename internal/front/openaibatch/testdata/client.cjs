// Runs a batch with OpenAI's own client, written as it would be for OpenAI. The
// address and the key come from OPENAI_BASE_URL and OPENAI_API_KEY.
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { OpenAI } = require(process.env.TRANCHE_TEST_OPENAI);

async function main(path) {
  const client = new OpenAI({ maxRetries: 30 });
  const upload = () => client.files.create({ file: fs.createReadStream(path), purpose: "batch", expires_after: { anchor: "created_at", seconds: 86400 } });
  const order = (file) => client.batches.create({ input_file_id: file.id, endpoint: "/v1/chat/completions", completion_window: "24h", metadata: { job: "nightly" } });
  const lines = async (id) => (await (await client.files.content(id)).text()).trimEnd().split("\n").map((line) => JSON.parse(line));
  const failure = (call) => call.then(() => "none", (error) => `${error.constructor.name} ${error.code}`);

  const file = await upload();
  let batch = await order(file);
  while (!["completed", "failed", "cancelled", "expired"].includes(batch.status)) {
    console.error("completed", batch.request_counts.completed);
    await sleep(50);
    batch = await client.batches.retrieve(batch.id);
  }
  const report = { batch, outputs: await lines(batch.output_file_id), errors: await lines(batch.error_file_id), listed: [] };
  report.inputIsKept = (await (await client.files.content(file.id)).text()) === fs.readFileSync(path, "utf8");

  const failed = await order(await client.files.create({ file: await OpenAI.toFile(Buffer.from("not JSON"), "bad.jsonl"), purpose: "batch" }));
  report.lateCancel = await failure(client.batches.cancel(failed.id));
  for await (const listed of client.batches.list({ limit: 1 })) report.listed.push(listed.status);
  for await (const listed of client.files.list({ limit: 1 })) await client.files.delete(listed.id);
  report.filesLeft = (await client.files.list()).data.length;
  report.deletedFile = await failure(client.files.retrieve(file.id));
  report.wrongKey = await failure(new OpenAI({ apiKey: "wrong" }).batches.list());
  console.log(JSON.stringify(report));
}

main(process.argv[2]).catch((error) => {
  console.error(error);
  process.exit(1);
});
