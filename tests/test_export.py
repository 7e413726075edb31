"""An exported file is the model, wherever it is read from."""

import functools
import http.server
import json
import pickle
import shutil
import threading
from pathlib import Path

import pytest

import bcmr
from bcmr import BcmrError
from bcmr.loading.models import METHODS, export, save_calibration
from bcmr.serve.live import LiveModel
from tests.conftest import pairs
from tools.data import write_rows

TEXTS = ["The room was dirty. Minutes to downtown.", "The pool was superb.", "qqq", ""]


def answers(model):
    return model.info(), [model.explain(text) for text in TEXTS]


@pytest.fixture
def exported(model, tmp_path):
    export(model, tmp_path / "hotels.bcmr")
    return tmp_path / "hotels.bcmr"


@pytest.fixture
def website(tmp_path, monkeypatch):
    """Serves tmp_path as the plainest web server does, without ranges."""
    monkeypatch.setattr("bcmr.runtime.jit.cache_folder", lambda: tmp_path / "cache")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_it_gives_the_folders_answers_and_pickles(exported, model, both_ways):
    both_ways()
    opened = bcmr.load(exported.rename(exported.with_name("no-suffix")))
    assert answers(opened) == answers(bcmr.load(model.generation.folder)) == answers(pickle.loads(pickle.dumps(opened)))
    assert all(part.whole().ctypes.data % 64 == 0 for part in opened.generation.parts.values() if len(part))


@pytest.mark.parametrize("method", METHODS)
def test_models_of_format_1_export(method, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored_models" / "format-1.zip", tmp_path)
    export(bcmr.load(tmp_path / method), tmp_path / "old.bcmr")
    assert answers(bcmr.load(tmp_path / "old.bcmr")) == answers(bcmr.load(tmp_path / method))


def test_the_same_reviews_give_the_same_bytes(rows, train, tmp_path):
    for name in "ab":
        export(train(pairs(rows[:100])), tmp_path / f"{name}.bcmr")
    export(bcmr.load(tmp_path / "a.bcmr"), tmp_path / "c.bcmr")
    assert len({(tmp_path / f"{name}.bcmr").read_bytes() for name in "abc"}) == 1


def test_it_carries_the_calibration(model_path, tmp_path, cli):
    folder = shutil.copytree(model_path, tmp_path / "copy")
    save_calibration(bcmr.load(folder), (-900.0, 900.0))
    cli("export", "-m", folder, "-o", tmp_path / "calibrated.bcmr")
    shutil.rmtree(folder)
    assert json.loads(cli("info", "-m", tmp_path / "calibrated.bcmr", "--json").out)["calibrated"]
    assert bcmr.load(tmp_path / "calibrated.bcmr").predict(TEXTS[:2]) == ["neutral", "neutral"]


def test_damage_is_refused(exported, cli):
    whole = exported.read_bytes()
    middle = whole.index(bcmr.load(exported).generation.array("word_hashes").tobytes())
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for at in (0, 8, 11, 40, middle - 1, middle, len(whole) - 1)
    ]
    for damaged in (*flipped, b"", whole[:10], whole[:100], whole[:-1], whole + b"\n"):
        exported.write_bytes(damaged)
        with pytest.raises(BcmrError, match=r"hotels\.bcmr.*damaged"):
            cli("verify", "-m", exported)


def test_it_never_changes(exported, rows, cli, tmp_path):
    whole = exported.read_bytes()
    for change in (
        lambda: bcmr.train(pairs(rows), exported),
        lambda: bcmr.train(pairs(rows), tmp_path / "new.bcmr"),
        lambda: save_calibration(bcmr.load(exported), (-1.0, 1.0)),
        lambda: cli("rollback", "-m", exported),
    ):
        with pytest.raises(BcmrError, match="an exported model"):
            change()
    with pytest.raises(BcmrError, match=r"end its name with \.bcmr"):
        cli("export", "-m", exported, "-o", tmp_path / "reviews.csv")
    assert exported.read_bytes() == whole and list(tmp_path.iterdir()) == [exported]


def test_a_pickle_refuses_a_replaced_file(exported, rows, train):
    pickled = pickle.dumps(bcmr.load(exported))
    export(train(pairs(rows[:100])), exported)
    with pytest.raises(BcmrError, match="replaced"):
        pickle.loads(pickled)


def test_from_a_url(exported, website, model, rows, train, tmp_path):
    url = f"{website}/hotels.bcmr?signature=1"
    assert answers(bcmr.load(url)) == answers(model)
    [cached] = tmp_path.glob("cache/models/*/*/*.bcmr")
    first_copy = cached.stat().st_ino
    assert answers(bcmr.load(url)) == answers(model) and cached.stat().st_ino == first_copy
    cached.write_bytes(b"damaged")
    assert answers(bcmr.load(url)) == answers(model)
    export(other := train(pairs(rows[:100])), exported)
    assert answers(bcmr.load(url)) == answers(other)
    with pytest.raises(BcmrError, match="no model at http"):
        bcmr.load(f"{website}/missing.bcmr")
    with pytest.raises(BcmrError, match="then upload it"):
        export(model, f"{website}/new.bcmr")


def test_a_server_keeps_a_urls_signature_to_itself(exported, website, caplog):
    live = LiveModel(f"{website}/hotels.bcmr?signature=secret")
    exported.unlink()
    live.refresh()
    assert "hotels.bcmr" in live.problem and "hotels.bcmr" in caplog.text and "secret" not in live.problem + caplog.text


def test_to_and_from_an_object_store(model):
    export(model, "memory://models/hotels.bcmr")
    assert answers(bcmr.load("memory://models/hotels.bcmr")) == answers(model)


def test_corrections_are_exported_and_rolled_back(model, model_path, cli, tmp_path):
    folder, text = shutil.copytree(model_path, tmp_path / "copy"), "The pool was superb."
    cli("teach", "-m", folder, write_rows(tmp_path / "corrections.jsonl", [{"text": text, "label": "negative"}]))
    cli("export", "-m", folder, "-o", tmp_path / "taught.bcmr")
    cli("rollback", "-m", folder)
    assert bcmr.load(tmp_path / "taught.bcmr").predict([text]) == ["negative"]
    assert answers(bcmr.load(folder)) == answers(model)
