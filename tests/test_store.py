"""A model is whole or refused, whatever happens to its files."""

import json
import os
import pickle
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

import bcmr
from bcmr import BcmrError
from bcmr.index import store
from bcmr.index.draft import Draft
from bcmr.index.parts import PAGE_BYTES
from bcmr.loading.models import save_calibration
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
    monkeypatch.setattr(Draft, "open", lambda *_: 1 / 0)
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


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 1, 7, PAGE_BYTES - 1, PAGE_BYTES, 2 * PAGE_BYTES + 1]), min_size=1, max_size=5))
def test_checksums_are_of_the_files_pages(tmp_path_factory, sizes):
    files = tmp_path_factory.mktemp("draft")
    draft = Draft(str(files))
    for size in sizes:
        draft.append("noise", np.random.default_rng(size).integers(0, 256, size, np.uint8))
    data = (files / "noise.bin").read_bytes()
    expected = "".join(xxhash.xxh3_64_hexdigest(data[at : at + PAGE_BYTES]) for at in range(0, len(data), PAGE_BYTES))
    assert draft.open().manifest["parts"]["noise"] == {"dtype": "|u1", "length": sum(sizes), "checksums": expected}


def test_rollback_restores_the_model_and_its_calibration(copy, model, rows, cli):
    with pytest.raises(BcmrError, match="no previous generation"):
        cli("rollback", "-m", copy)
    save_calibration(bcmr.load(copy), (-3.0, 4.0))
    with pytest.warns(UserWarning, match="calibration"):
        save_calibration(bcmr.train(pairs(rows[:100]), copy), (-5.0, 6.0))
    assert bcmr.load(copy).band == (-5, 6)
    assert digest(model) in cli("rollback", "-m", copy).err
    assert (digest(bcmr.load(copy)), bcmr.load(copy).band) == (digest(model), (-3, 4))
    with pytest.raises(BcmrError, match="rolled back already"):
        cli("rollback", "-m", copy)
    with pytest.warns(UserWarning, match="calibration"):
        bcmr.train(pairs(rows[:200]), copy)
    assert digest(model) in cli("rollback", "-m", copy).err
    assert len(list((copy / store.GENERATIONS).glob("2*"))) == 2


def test_rollback_refuses_a_damaged_generation(copy, model, rows, cli):
    current = bcmr.train(pairs(rows[:100]), copy)
    part = copy / store.GENERATIONS / model.generation.name / "word_hashes.bin"
    part.write_bytes(part.read_bytes()[::-1])
    with pytest.raises(BcmrError, match="damaged"):
        cli("rollback", "-m", copy)
    assert digest(bcmr.load(copy)) == digest(current)


def test_a_generation_in_use_is_removed_by_a_later_training(copy, model, rows, monkeypatch):
    first, remove_folder = copy / store.GENERATIONS / model.generation.name, shutil.rmtree

    def as_on_windows(path, **options):
        if os.fspath(path) == str(first):
            raise PermissionError(13, "The file is being used by another process", path)
        remove_folder(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", as_on_windows)
        trained = [digest(bcmr.train(pairs(rows[:size]), copy)) for size in (100, 200)]
    assert first.exists() and digest(bcmr.load(copy)) == trained[-1]
    bcmr.train(pairs(rows[:300]), copy)
    assert not first.exists()
