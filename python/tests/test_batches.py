import asyncio
import os
import pty
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest
import tranche_llm

JOB = {"prompt": "Classify {text}", "schema": "label: billing|bug"}


def numbered(rows, word="charged"):
    return pd.DataFrame({"text": [f"{word} {n}" for n in range(rows)], "gold": "billing"})


def programs_here():
    """The tranche processes that work in this test's folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "exe").resolve().name == "tranche" and (process / "cwd").resolve() == Path.cwd():
                found.append(process.name)
        except OSError:
            pass
    return found


def test_a_pause_holds_the_rows_so_far_and_the_same_call_resumes(provider):
    with pytest.warns(tranche_llm.TrancheWarning), pytest.raises(tranche_llm.Paused) as raised:
        tranche_llm.run(numbered(10), **JOB, budget="4calls")
    paused = raised.value
    assert (paused.code, paused.remedies, paused.batch.state) == ("budget", ["budget=..."], "paused")
    assert paused.rows.output_label.notna().sum() == 4
    for _ in range(2):
        result = tranche_llm.run(numbered(10), **JOB, budget=["20calls"])
    assert (result.output_label.notna().sum(), len(provider.prompts)) == (10, 10)
    assert tranche_llm.batch_of(result).cost == pytest.approx(10 * (100 * 1 + 10 * 10) / 1e6)


def test_failed_rows_warn_at_the_callers_line():
    frame = pd.DataFrame({"text": ["charged", "garbled"]})
    with pytest.warns(tranche_llm.FailedRowsWarning, match="1 with invalid_json.*retry_failed=True") as caught:
        result = tranche_llm.run(frame, **JOB)
    assert caught[0].filename == __file__
    assert list(result.item_state) == ["succeeded", "failed"]
    assert result.item_error[1].startswith("invalid_json")
    tranche_llm.run(frame, **JOB, allow_failures=1)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"prompt": "Classify {txet}"}, "invalid_job", 'did you mean "text"'),
        ({"pilot_by": "gold"}, "usage", "pilot=60"),
        ({"split_overlap": 10}, "invalid_job", "split"),
        ({"max_retries": -1}, "invalid_job", "max_retries="),
    ],
)
def test_errors_carry_a_code_and_name_keywords(options, code, words):
    with pytest.raises(tranche_llm.TrancheError) as raised:
        tranche_llm.run(numbered(3), **{**JOB, **options})
    assert raised.value.code == code
    assert words in str(raised.value)
    assert "--" not in str(raised.value)


def test_what_is_no_table_or_no_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="not Series"):
        tranche_llm.run(numbered(3).text, **JOB)
    with pytest.raises(TypeError, match="'budgte'"):
        tranche_llm.run(numbered(3), **JOB, budgte=5)


def test_forecast_pilot_score_and_corrections(provider):
    frame = pd.concat([numbered(8), numbered(2, "crash")])
    expected = tranche_llm.forecast(frame, **JOB, budget=2.5)
    assert (expected.rows, provider.prompts, expected.details["settings"]["global_budget"]) == (10, [], {"cost_usd": 2.5})
    assert 0 < expected.cost_range[0] <= expected.cost <= expected.cost_range[1]
    assert tranche_llm.run(frame, **JOB, pilot=3).output_label.notna().sum() == 3

    with pytest.raises(tranche_llm.TrancheError) as raised:
        tranche_llm.batch_of(tranche_llm.run(frame, **JOB)).score("gold")
    assert raised.value.remedies == ["run(..., keep=['gold'])"]
    batch = tranche_llm.batch_of(tranche_llm.run(frame, **JOB, keep=["gold"]))
    assert (batch.score("gold")["accuracy"], len(provider.prompts)) == (0.8, 10)

    batch.correct(8, label="billing")
    batch.correct(9, label="billing")
    batch.undo()
    assert [item["row"] for item in batch.corrections()] == [9]
    assert list(tranche_llm.run(frame, **JOB, keep=["gold"]).output_label[7:]) == ["billing", "billing", "bug"]


def release_once_paused(provider):
    while tranche_llm.Batch("b").state != "paused":
        time.sleep(0.02)
    provider.release.set()


def test_an_interrupt_pauses_and_leaves_no_process(provider):
    def interrupt():
        provider.waiting.wait(60)
        os.kill(os.getpid(), signal.SIGINT)
        release_once_paused(provider)

    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        tranche_llm.run(numbered(6, "slow"), **JOB, batch_id="b", concurrency=1)
    thread.join()
    assert programs_here() == []
    assert tranche_llm.Batch("b").show()["counts"]["succeeded"] == 1
    tranche_llm.run(numbered(6, "slow"), **JOB, batch_id="b")
    assert len(provider.prompts) == 6


def test_the_batch_pauses_when_python_is_killed(provider):
    script = "import tranche_llm; tranche_llm.run([{'text': f'slow {n}'} for n in range(6)], '{text}', batch_id='b', concurrency=1)"
    with subprocess.Popen([sys.executable, "-c", script]) as python:
        provider.waiting.wait(60)
        python.kill()
    release_once_paused(provider)
    while programs_here():
        time.sleep(0.02)
    assert len(provider.prompts) == 1


def test_the_awaitable_form_leaves_the_loop_free_and_can_be_cancelled(provider):
    async def main():
        slow = asyncio.create_task(tranche_llm.arun(numbered(6, "slow"), **JOB, batch_id="b", concurrency=1))
        await asyncio.to_thread(provider.waiting.wait, 60)
        assert list((await tranche_llm.arun(numbered(2), **JOB)).output_label) == ["billing"] * 2
        slow.cancel()
        await asyncio.to_thread(release_once_paused, provider)
        with pytest.raises(asyncio.CancelledError):
            await slow

    asyncio.run(main())
    assert programs_here() == []


def test_a_terminal_gets_a_bar_with_the_spend():
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-c", "import tranche_llm; tranche_llm.run([{'text': 'a'}], '{text}')"], stderr=terminal, check=True)
    assert "[####################] 1 of 1 rows, 0 failed, $0.0002 spent" in os.read(screen, 4096).decode()


def test_the_example_notebook_runs_in_a_kernel():
    notebook = nbformat.read(Path(__file__).parent.parent / "example.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    shown = "".join(output.get("data", {}).get("text/html", "") for cell in notebook.cells for output in cell.get("outputs", []))
    assert '<progress value="6" max="6">' in shown
    assert "output_label" in shown


@pytest.mark.parametrize("page", ["README.md", "docs/guides/python.md"])
def test_the_manuals_python_runs(page):
    code = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / page).read_text(), re.DOTALL)[1]
    names = {"df": numbered(2)}
    exec(code.replace("openai/MODEL", "fake"), names)
    assert names["labelled"].output_label.notna().all()
