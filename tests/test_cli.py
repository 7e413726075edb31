import json
import os
import pty
import subprocess
import sys

import pytest

import bcmr
from bcmr.cli.main import bcmr as group
from tests.conftest import COMMAND, digest, run
from tools.corpora import made_up_rows
from tools.data import write_rows


def on_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", 0) as screen, pytest.raises(OSError):  # the end of a terminal's output
        while True:
            shown += screen.read(4096)
    assert process.wait() == 0
    return shown.decode()


def test_train_then_lookup(corpus, model, tmp_path):
    trained = run("train", corpus, "--json", cwd=tmp_path)
    assert json.loads(trained.stdout) == json.loads(run("info", "--json", cwd=tmp_path).stdout) == model.info()
    assert "\x1b" not in trained.stderr and "Warning" not in trained.stderr
    shown = run("lookup", "Minutes to downtown.", env={**os.environ, "BCMR_MODEL": str(tmp_path / "model")}).stdout
    assert shown.startswith("positive") and " in good reviews (" in shown and "\x1b" not in shown


def test_lookup_json_is_the_same_cold_and_compiled(model, model_path):
    texts = ["The room was not clean enough, but lovely. Never again.", "zzz", ""]
    answers = list(map(json.loads, run("lookup", "-m", model_path, "--json", *texts).stdout.splitlines()))
    for answer, text in zip(answers, texts, strict=True):
        explained = model.explain(text)
        assert (answer["text"], answer["label"], answer["score"]) == (
            text,
            explained.label,
            pytest.approx(explained.score),
        )
        assert [item["pattern"] for item in answer["evidence"]] == [item.pattern for item in explained.evidence]
    assert {item["kind"] for item in answers[0]["evidence"]} == {"phrase", "built in"}
    assert answers[1]["evidence"] == []


def test_a_short_lookup_loads_no_heavy_library(model_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bcmr", "lookup", "-m", model_path, "Fine."],
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"numba", "pyarrow", "dask", "scipy", "rich", "fsspec"}


def test_colour_only_on_a_terminal_that_wants_it(model_path, corpus, tmp_path):
    lookup = ("lookup", "-m", model_path, "The room was dirty.\x1b]0;title\x07")
    coloured = on_terminal(*lookup)
    assert "\x1b[38;5;166m\x1b[1m\x1b[4mdirty" in coloured and "\x1b]" not in coloured and "\x07" not in coloured
    assert "\x1b" not in on_terminal(*lookup, NO_COLOR="1")
    assert "Reading reviews" in on_terminal("train", corpus, "-o", tmp_path / "model")


@pytest.mark.parametrize("command", ["lookup", "predict"])
def test_a_closed_pipe_ends_silently(command, model_path, corpus):
    arguments = [*COMMAND, command, "-m", model_path, *([corpus] if command == "predict" else [])]
    with (
        open(corpus) as lines,
        subprocess.Popen(arguments, stdin=lines, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process,
    ):
        process.stdout.readline()
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith(b"Reading")] == []


def test_help_version_and_completion(cli):
    for name in group.commands:
        assert f"bcmr {name}" in cli(name, "--help").out.partition("Example:")[2]
    assert bcmr.__version__ in run("--version").stdout
    assert "_bcmr_completion" in cli("completion", "bash").out
    asking = {**os.environ, "_BCMR_COMPLETE": "bash_complete", "COMP_WORDS": "bcmr look", "COMP_CWORD": "1"}
    assert "lookup" in run(env=asking).stdout


def test_each_mistake_gets_one_message(tmp_path, corpus):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("keep me")
    for arguments, message in [
        (("train", "missing.csv"), "No such file"),
        (("train", corpus, "-o", "mine"), "not a bcmr model"),
        (("train", corpus, "--memory", "lots"), "Cannot read --memory"),
        (("train", corpus, "--scheduler", "tcp://127.0.0.1:1"), "needs --shards"),
        (("lookup", "-m", "model", "x"), "There is no model"),
        (("lookup", "-m", "mine", "x"), "not a bcmr model folder"),
    ]:
        done = run(*arguments, status=1, cwd=tmp_path)
        assert message in done.stderr and len(done.stderr.splitlines()) == 1 and not done.stdout
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "notes.txt"]


def test_ten_reviews_train(cli, tmp_path):
    cli("train", write_rows(tmp_path / "ten.jsonl", made_up_rows(10)), "-o", tmp_path / "model")
    assert bcmr.load(tmp_path / "model").predict(["Wonderful.", "Terrible."]) == ["positive", "negative"]
    assert "too few to trust" in cli("train", tmp_path / "ten.jsonl", "-o", tmp_path / "model", "--from-scratch").err


def test_the_demo_says_so_and_labels_no_file_unasked(cli, corpus, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("train", corpus, "--demo")
    assert "demo model" in cli("lookup", "Fine.").err
    for command in ("predict", "report"):
        with pytest.raises(bcmr.BcmrError, match="name it: -m"):
            cli(command, corpus)
    assert "demo model" in cli("predict", corpus, "-m", "model").err
    with pytest.warns(UserWarning, match="demo model"):
        assert digest(bcmr.load("model")) == digest(model)
