import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def label_of(text):
    return "billing" if "charged" in text else "bug"


class Provider(ThreadingHTTPServer):
    """Chat Completions on loopback. Calls about a "slow" row wait for `release`."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.prompts = []
        self.waiting, self.release = threading.Event(), threading.Event()

    def answer(self, prompt, schema):
        self.prompts.append(prompt)
        if "slow" in prompt:
            self.waiting.set()
            self.release.wait(60)
        if "garbled" in prompt:
            return "no idea"
        values = {
            "label": label_of(prompt),
            "urgent": "!" in prompt,
            "words": len(prompt.split()),
            "tags": ["a", "b"],
            "items": [{"name": word} for word in re.findall(r"#(\w+)", prompt)],
        }
        return json.dumps({name: values[name] for name in schema.get("properties", values) if name in values})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = next(message["content"] for message in request["messages"] if message["role"] == "user")
        schema = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
        message = {"role": "assistant", "content": self.server.answer(prompt, schema)}
        body = json.dumps(
            {"choices": [{"message": message, "finish_reason": "stop"}], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
        )
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def provider(tmp_path, monkeypatch):
    server = Provider()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRANCHE_STORE", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    profile = {
        "provider": "openai",
        "model": "m",
        "base_url": f"http://127.0.0.1:{server.server_port}/v1",
        "price": {"input": 1, "output": 10},
    }
    (tmp_path / "tranche.yaml").write_text(json.dumps({"model": "fake", "profiles": {"fake": profile}}))
    yield server
    server.release.set()
    server.shutdown()
    server.server_close()
