"""A real server process on loopback, asked as its clients would ask it."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import bcmr
from bcmr import BcmrError
from bcmr.loading.models import export
from bcmr.serve import messages
from tests.conftest import COMMAND, digest, pairs
from tools.bench_serve import running

TEXTS = [
    "The room was dirty.",
    "The pool was superb. We will be back.",
    'A "café" \\ 😀',
    "qqq",
    "",
    "Номер был грязный, awful.",
]
TOKEN = "a-token-for-these-tests-only"


def serving(model_path, *options, token=""):
    return running(*COMMAND, "serve", "-m", model_path, "--port", 0, *options, env=os.environ | {"BCMR_TOKEN": token})


def connect(server):
    return contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60))


def reply(connection):
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def ask(server, path="/predict", body=None, **headers):
    with connect(server) as connection:
        data = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", path, data, headers)
        return reply(connection)


def begin(connection, start, **headers):
    """Sends only the start of a request's body."""
    connection.putrequest("POST", "/predict")
    for name, value in headers.items():
        connection.putheader(name.replace("_", "-"), value)
    connection.endheaders(start)


def wait_until(is_done):
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def bulk_results(model, texts):
    """What `lookup --json` gives, less the evidence."""
    fields = [model.explain(text).to_dict() for text in texts]
    return [
        {
            name: value if name in ("text", "label", "labels") else pytest.approx(value, abs=1e-5)
            for name, value in each.items()
            if name != "evidence"
        }
        for each in fields
    ]


@pytest.fixture(scope="module")
def served_file(model, tmp_path_factory):
    export(model, path := tmp_path_factory.mktemp("served") / "live.bcmr")
    return path


@pytest.fixture(scope="module")
def server(served_file):
    with serving(served_file) as started:
        yield started


@pytest.fixture(scope="module")
def guarded(model_path):
    with serving(model_path, token=TOKEN) as started:
        yield started


def test_results_are_those_of_lookup(server, model, model_path, cli):
    looked_up = list(map(json.loads, cli("lookup", "-m", model_path, "--json", *TEXTS).out.splitlines()))
    assert ask(server, body={"texts": TEXTS, "explain": True}) == (200, {"digest": digest(model), "results": looked_up})
    for times in 0, 1, 200:  # small bodies and large ones go different ways
        expected = {"digest": digest(model), "results": bulk_results(model, TEXTS) * times}
        assert ask(server, body={"texts": TEXTS * times}) == (200, expected)
    assert ask(server, body=b'\xef\xbb\xbf{"texts": ["Saved by Notepad."]}')[0] == 200


def test_it_describes_itself(server, model):
    assert ask(server, "/health") == (200, {"status": "ok", "digest": digest(model)})
    assert ask(server, "/info") == (200, model.info() | {"limits": messages.LIMITS, "problem": None})
    _, description = ask(server, "/openapi.json")
    schemas = description["components"]["schemas"]
    [result] = ask(server, body={"texts": TEXTS[:1], "explain": True})[1]["results"]
    assert set(description["paths"]) == {"/predict", "/info", "/health"}
    assert set(schemas["Result"]["properties"]) == {*result, "labels"}
    assert set(schemas["Evidence"]["properties"]) == set(result["evidence"][0])


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "truncated"),
        (b"texts=Nice", 400, "JSON is malformed"),
        (b'{"texts": ["Nice"', 400, "truncated"),
        (b'{"texts": ["caf\xe9"]}', 400, "UTF-8"),
        (b'{"texts": ["\\ud83d and the rest"]}', 400, "surrogate"),
        (b"[" * 100_000, 422, "Expected `object`"),
        ({}, 422, "missing required field `texts`"),
        ({"text": "Nice"}, 422, "unknown field `text`"),
        ({"texts": "Nice"}, 422, "Expected `array`"),
        ({"texts": ["Nice", None]}, 422, "texts[1]"),
        ({"texts": [], "explain": "yes"}, 422, "explain"),
        (None, 405, "Method"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_cause(server, body, status, cause):
    found, answer = ask(server, body=body)
    assert found == status and cause in answer["error"]


def body_of(size, explain):
    frame = len(json.dumps({"texts": [""], "explain": explain}))
    return {"texts": ["Nice".ljust(size - frame)], "explain": explain}


@pytest.mark.parametrize(
    ("body", "limit", "named"),
    [
        (lambda size: body_of(size, False), messages.MAX_BODY_BYTES, "4 MiB"),
        (lambda size: body_of(size, True), messages.MAX_EXPLAINED_BYTES, "256 KiB"),
        (lambda count: {"texts": ['"Nice," I said.' * 5] * count, "explain": False}, messages.MAX_TEXTS, "10,000"),
        (lambda count: {"texts": ["Nice"] * count, "explain": True}, messages.MAX_EXPLAINED_TEXTS, "1,000"),
    ],
)
def test_each_limit_is_exact(server, body, limit, named):
    assert ask(server, body=body(limit))[0] == 200
    status, answer = ask(server, body=body(limit + 1))
    assert status == 413 and named in answer["error"]


def test_a_request_is_refused_before_it_has_all_come(server):
    too_large = b" " * (messages.MAX_BODY_BYTES + 1)
    for start, headers, named in (
        (b"", {"Content_Length": 1 << 40}, "4 MiB"),
        (b"%x\r\n%s\r\n" % (len(too_large), too_large), {"Transfer_Encoding": "chunked"}, "4 MiB"),
        (b'{"texts": [' + b'"a",' * 11_000, {"Content_Length": 1 << 20}, "10,000"),
    ):
        with connect(server) as connection:
            begin(connection, start, **headers)
            status, answer = reply(connection)
        assert status == 413 and named in answer["error"]


def test_the_host_header(server):
    for host in "localhost", f"LOCALHOST:{server.port}", "127.0.0.1:80", "[::1]:8000", "[::1]":
        assert ask(server, "/info", Host=host)[0] == 200
    for host in "example.test", "localhost.example.test", "127.0.0.1.example.test:80", "":
        assert ask(server, "/info", Host=host)[0] == ask(server, "/", Host=host)[0] == 403


def test_the_token(guarded):
    for path, body in ("/predict", {"texts": TEXTS}), ("/reasons", {"texts": TEXTS}), ("/info", None):
        assert ask(guarded, path, body)[0] == 401
        for wrong in "Bearer ", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer é":
            assert ask(guarded, path, body, Authorization=wrong)[0] == 401
        assert ask(guarded, path, body, Authorization=f"Bearer {TOKEN}", Host="example.test")[0] == 200
    assert ask(guarded, "/health")[0] == 200 and ask(guarded, "/openapi.json")[1]["security"]


def test_it_refuses_to_start_unsafely(cli, model_path, monkeypatch, server):
    monkeypatch.delenv("BCMR_TOKEN", raising=False)
    with pytest.raises(BcmrError, match=f"Cannot listen on 127.0.0.1, port {server.port}"):
        cli("serve", "-m", model_path, "--port", server.port)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It would have listened."))
    for host in "0.0.0.0", "::", "", "example.test":
        with pytest.raises(BcmrError, match="needs a token"):
            cli("serve", "-m", model_path, "--host", host)
    monkeypatch.setenv("BCMR_TOKEN", "short")
    with pytest.raises(BcmrError, match="at least 16"):
        cli("serve", "-m", model_path, "--host", "0.0.0.0")


def test_a_damaged_file_leaves_the_old_model_serving(server, served_file, model, rows, train, tmp_path):
    original = served_file.read_bytes()
    export(newer := train(pairs(rows[:200])), tmp_path / "newer.bcmr")
    whole = (tmp_path / "newer.bcmr").read_bytes()
    # Written in place, as `cp` does.
    for damaged, problem in (whole[: len(whole) // 2], "truncated"), (whole[:-1] + bytes([whole[-1] ^ 1]), "near byte"):
        served_file.write_bytes(damaged)
        wait_until(lambda problem=problem: problem in str(ask(server, "/info")[1]["problem"]))
        assert ask(server, body={"texts": TEXTS})[1] == {"digest": digest(model), "results": bulk_results(model, TEXTS)}
    for content, expected in (whole, newer), (original, model):
        served_file.write_bytes(content)
        wait_until(lambda expected=expected: ask(server, "/health")[1]["digest"] == digest(expected))
    wait_until(lambda: ask(server, "/info")[1]["problem"] is None)


def stop_during_a_request(server):
    """Gives the log."""
    with connect(server) as unfinished, connect(server) as idle:
        body = json.dumps({"texts": TEXTS}).encode()
        begin(unfinished, b"", Content_Length=len(body), Expect="100-continue")
        assert unfinished.sock.recv(100).startswith(b"HTTP/1.1 100")
        idle.request("GET", "/health")
        reply(idle)
        server.process.terminate()
        assert idle.sock.recv(1) == b""  # so it is stopping
        unfinished.send(body)
        status, answer = reply(unfinished)
    assert status == 200 and len(answer["results"]) == len(TEXTS)
    log = server.process.stderr.read()
    assert server.process.wait() == 0 and "Traceback" not in log
    return log


def test_it_logs_no_text_and_finishes_requests_when_stopped(model_path):
    with serving(model_path) as server:
        assert ask(server, "/predict?text=dirty", b'{"texts": ["dirty", 1]}')[0] == 422
        with connect(server) as abandoned:
            begin(abandoned, b'{"texts": ["dirty', Content_Length=100)
        assert stop_during_a_request(server) == ""


def test_no_request_fails_through_retrainings_and_a_rollback(model_path, model, rows, cli, tmp_path):
    folder = shutil.copytree(model_path, tmp_path / "model")
    models, answers, stop = {digest(model): model}, [], threading.Event()

    def keep_asking(texts):
        with connect(server) as connection:
            while not stop.wait(0.02):
                connection.request("POST", "/predict", json.dumps({"texts": texts}))
                answers.append((tuple(texts), *reply(connection)))

    def wait_for(expected):
        models[digest(expected)] = expected
        wait_until(lambda: [answer.get("digest") for *_, answer in answers[-12:]] == [digest(expected)] * 12)

    with serving(folder, "--workers", 2) as server, ThreadPoolExecutor(6) as pool:
        clients = [pool.submit(keep_asking, texts) for texts in (*([text] for text in TEXTS[:4]), TEXTS, TEXTS * 50)]
        try:
            wait_for(model)
            wait_for(second := bcmr.train(pairs(rows[:200]), folder))
            wait_for(bcmr.train(pairs(rows[:300]), folder, method="perceptron"))
            cli("rollback", "-m", folder)
            wait_for(second)
        finally:
            stop.set()
        assert [client.exception() for client in clients] == [None] * len(clients)

        assert "Now serving" in stop_during_a_request(server)
    expected = {(name, text): bulk_results(each, [text])[0] for name, each in models.items() for text in TEXTS}
    for texts, status, answer in {str(entry): entry for entry in answers}.values():
        assert status == 200 and answer["results"] == [expected[answer["digest"], text] for text in texts]


def test_the_page(server, guarded):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium and not os.environ.get("BCMR_REQUIRE_BROWSER"):
        pytest.skip("Chromium is not installed, so the page was not tested in a browser")
    from playwright.sync_api import expect, sync_playwright

    hostile = "The room was dirty. <img src=x onerror=alert(1)></script>"
    with sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[rules])
        page = browser.new_page(viewport={"width": 360, "height": 740})
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.goto(home := f"http://127.0.0.1:{server.port}/")
        page.fill("#text", hostile)
        expect(page.locator("#reasons blockquote")).to_have_text(hostile, timeout=30_000)
        assert page.inner_text("#reasons .label") == "negative" and "dirty" in page.inner_text("#reasons table")
        assert "dirty" in page.locator("#reasons mark").all_inner_texts() and not page.locator("img").count()
        assert page.is_hidden("#token") and page.evaluate("document.documentElement.scrollWidth") <= 360
        assert set(requests) == {home, f"{home}reasons"} and not problems

        page.goto(f"http://127.0.0.1:{guarded.port}/")
        page.fill("#text", TEXTS[1])
        expect(page.locator("#problem")).to_contain_text("token", timeout=30_000)
        page.fill("#token", TOKEN)
        expect(page.locator("#reasons .label")).to_have_text("positive", timeout=30_000)
        assert page.is_hidden("#problem")
