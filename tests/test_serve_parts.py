"""What a server does when things go wrong inside it, or take too long to wait for."""

import asyncio
import json
import shutil

import msgspec
import pytest

import bcmr
from bcmr.loading.models import save_calibration
from bcmr.patterns.method import Method
from bcmr.serve import app, messages
from bcmr.serve.answers import Answerer
from bcmr.serve.live import LiveModel
from bcmr.text.language import shipped_language
from tests.test_serve import bulk_results
from tools.data import write_rows


@pytest.fixture
def post(model_path, monkeypatch):
    monkeypatch.setattr(LiveModel, "watch", lambda _: None)
    application = app.application(LiveModel(model_path), None)

    async def post_body(body, is_whole=True):
        arrived, sent = asyncio.Queue(), asyncio.Queue()
        arrived.put_nowait({"type": "http.request", "body": json.dumps(body).encode(), "more_body": not is_whole})
        scope = {"type": "http", "method": "POST", "path": "/predict", "headers": [(b"host", b"localhost")]}
        await application(scope, arrived.get, sent.put)
        return sent.get_nowait()["status"], json.loads(sent.get_nowait()["body"])

    return post_body


def test_requests_that_arrive_together_share_one_call(post, monkeypatch):
    batches, results, asked = [], Answerer.results, [["Awful."], [], ["Superb.", "Dirty."]]
    monkeypatch.setattr(Answerer, "results", lambda self, texts: batches.append(texts) or results(self, texts))

    async def together():
        return await asyncio.gather(*(post({"texts": texts}) for texts in asked))

    assert [[result["text"] for result in answer["results"]] for _, answer in asyncio.run(together())] == asked
    assert batches == [["Awful.", "Superb.", "Dirty."]]


def test_a_stalled_body_is_given_up(post, monkeypatch):
    monkeypatch.setattr(messages, "BODY_SECONDS", 0.01)
    assert asyncio.run(post({"texts": []}, is_whole=False))[0] == 408


def test_a_failure_is_logged_without_the_text(post, monkeypatch, caplog):
    monkeypatch.setattr(Answerer, "results", lambda _, texts: int(texts[0]))
    status, answer = asyncio.run(post({"texts": ["Confidential"]}))
    assert status == 500 and "ValueError" in caplog.text and "Confidential" not in caplog.text + answer["error"]


def test_a_calibration_is_taken_up_and_a_lost_folder_is_not(model_path, tmp_path):
    live = LiveModel(str(shutil.copytree(model_path, tmp_path / "model")))
    save_calibration(bcmr.load(live.location), (-900.0, 900.0))
    live.refresh()
    shutil.rmtree(live.location)
    live.refresh()
    assert live.current.results(["Awful."])[0].label == "neutral" and "no model" in live.problem


@pytest.mark.parametrize(("method", "are_sets"), [("svm", False), ("perceptron", True)])
def test_other_kinds_of_model_give_their_own_fields(method, are_sets, rows, tmp_path):
    if are_sets:
        rows = [{"text": row["text"], "labels": [tag for tag in ("room", "was") if tag in row["text"]]} for row in rows]
    model = bcmr.train(write_rows(tmp_path / "rows.jsonl", rows[:300]), tmp_path / "model", method=method)
    texts = ["The room was dirty.", "Superb.", "", "Номер грязный"]
    for result, text in zip(msgspec.to_builtins(Answerer(model).results(texts)), texts, strict=True):
        assert [result] == bulk_results(model, [text])


def test_a_model_of_another_script_gives_probabilities(train):
    remarks = {1: "房间很脏", 5: "服务非常好"}
    reviews = [(f"{remark} {number}", stars) for number in range(30) for stars, remark in remarks.items()]
    model = train(reviews, Method(shipped_language("zh")), language="zh")
    texts = [remarks[1], "Latin letters only"]
    assert model.predict(texts) == ["negative", ""]
    assert msgspec.to_builtins(Answerer(model).results(texts)) == bulk_results(model, texts)
