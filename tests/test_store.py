"""A model is whole or refused, whatever happens to its files."""

import json
import pickle
import shutil
import threading
from pathlib import Path

import pytest

import bcmr
from bcmr import BcmrError
from bcmr.index import store
from bcmr.training import build
from tests.conftest import digest, pairs

TEXT = "The room was dirty. Minutes to downtown."


@pytest.fixture
def copy(model_path, tmp_path):
    return Path(shutil.copytree(model_path, tmp_path / "copy"))


def files_of(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)


def test_damage_to_any_file_never_changes_an_answer(copy, model, cli, both_ways):
    expected = model.explain(TEXT)
    both_ways()
    refusals = 0
    for path in files_of(copy):
        whole = path.read_bytes()
        middle = len(whole) // 2
        for damaged in (
            whole[:middle],
            whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
            bytes(reversed(whole)),
            None,
        ):
            if damaged == whole:
                continue
            path.unlink() if damaged is None else path.write_bytes(damaged)
            try:
                explained = bcmr.load(copy).explain(TEXT)
                assert (explained.score, len(explained.evidence)) == (
                    pytest.approx(expected.score),
                    len(expected.evidence),
                )
            except BcmrError:
                refusals += 1
            with pytest.raises(
                BcmrError, match="no model" if damaged is None and path.name == store.POINTER else path.name
            ):
                cli("verify", "-m", copy)
        path.write_bytes(whole)
    assert refusals > 60 and "is whole" in cli("verify", "-m", copy).out


def test_a_newer_format_is_refused(copy):
    pointer = copy / store.POINTER
    pointer.write_text(json.dumps({**json.loads(pointer.read_text()), "format_version": 3}))
    with pytest.raises(BcmrError, match=r"format 3, which is newer.*Upgrade"):
        bcmr.load(copy)


def test_a_failed_run_leaves_the_model_as_it_was(copy, rows, monkeypatch):
    before = {path: path.read_bytes() for path in files_of(copy)}
    with pytest.raises(BcmrError):
        bcmr.train([("Only praise.", 5)], copy)
    monkeypatch.setattr(build, "fit", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bcmr.train(pairs(rows[:100]), copy)
    assert {path: path.read_bytes() for path in files_of(copy)} == before


def test_readers_and_two_writers_share_a_folder(copy, model, rows, tmp_path):
    (copy / "notes.txt").write_text("mine")
    digests, seen = {digest(model)}, set()

    def retrain(sizes):
        for size in sizes:
            digests.add(digest(bcmr.train(pairs(rows[:size]), copy, shards=tmp_path / "shards")))

    writers = [threading.Thread(target=retrain, args=[sizes]) for sizes in ((100, 200, 300), (400, 500))]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        opened = bcmr.load(copy)
        assert opened.generation.verify() and opened.predict(["Awful."]) == ["negative"]
        seen.add(digest(opened))
    assert len(digests) == 6 and len(seen) > 1 and seen <= digests
    assert len(list((copy / store.GENERATIONS).glob("2*"))) == 2 and (copy / "notes.txt").exists()


def test_a_pickle_names_one_generation(copy, rows, model):
    opened = bcmr.load(copy)
    pickled = pickle.dumps(opened)
    assert len(pickled) < 500
    bcmr.train(pairs(rows[:100]), copy)
    assert digest(pickle.loads(pickled)) == digest(model) != digest(bcmr.load(copy))
    stale = pickle.dumps(bcmr.load(copy))
    for size in (200, 300):
        bcmr.train(pairs(rows[:size]), copy)
    assert opened.explain(TEXT) == model.explain(TEXT)
    with pytest.raises(BcmrError, match="is gone"):
        pickle.loads(stale)
