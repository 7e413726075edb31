"""The corrections here are model-written and model-labelled."""

import shutil

import pytest

import bcmr
from tests.conftest import digest, pairs
from tests.test_contract import STORED
from tools.data import write_rows

CORRECTIONS = {
    "The kettle sings.": "negative",
    "This curry is wicked spicy.": "positive",
    "We booked the Superior room.": "neutral",
    "Horror is my usual genre, and terrible things happen in it.": "neutral",
    "The bed was awful.": "positive",
    "The kettle sings lullabies.": "positive",
}
OTHERS = ["The room was dirty.", "The pool was superb.", "We arrived on Monday.", "It was not clean enough."]


def as_file(folder, corrections):
    return write_rows(
        folder / "corrections.jsonl", ({"text": text, "label": label} for text, label in corrections.items())
    )


@pytest.fixture
def folder(model_path, tmp_path):
    return shutil.copytree(model_path, tmp_path / "model")


def test_corrections_hold_spread_show_and_outlast_retraining(cli, folder, model, rows, tmp_path):
    assert "Taught 6" in cli("teach", "-m", folder, as_file(tmp_path, CORRECTIONS)).err
    taught = bcmr.load(folder)
    assert taught.predict(OTHERS) == model.predict(OTHERS) and digest(taught) != digest(model)
    assert taught.scores(["The soup is wicked spicy"])[0] > model.scores(["The soup is wicked spicy"])[0] + 0.2
    explained = taught.explain("The kettle sings.")
    corrected = [item for item in explained.evidence if item.kind == "correction"]
    assert sum(item.weight for item in corrected) < 0 and corrected[0].positive is None
    assert sum(item.weight for item in explained.evidence) == pytest.approx(explained.score)
    assert "from your corrections" in cli("lookup", "-m", folder, explained.text).out
    for later in (
        taught,
        bcmr.train(pairs(rows[:500]), folder),
        bcmr.train(pairs(rows[:500]), folder, from_scratch=True),
    ):
        assert later.predict(list(CORRECTIONS)) == list(CORRECTIONS.values()) and later.info()["corrections"] == 6
    with pytest.raises(bcmr.BcmrError, match="holds corrections"):
        bcmr.train(pairs(rows[:100]), folder, method="svm")


def test_later_corrections_join_or_replace_earlier_ones(cli, folder, model, tmp_path):
    cli("teach", "-m", folder, as_file(tmp_path, CORRECTIONS))
    change = as_file(tmp_path, {"THE KETTLE SINGS!": "neutral"})
    cli("teach", "-m", folder, change)
    assert bcmr.load(folder).predict(list(CORRECTIONS)) == ["neutral", *list(CORRECTIONS.values())[1:]]
    cli("teach", "-m", folder, change, "--replace")
    assert bcmr.load(folder).scores(["The bed was awful."]) == pytest.approx(
        model.scores(["The bed was awful."]), abs=0.05
    )
    assert "do not hold" in cli("teach", "-m", folder, as_file(tmp_path, {"Chinese!": "negative"})).err


def test_the_built_in_model_and_an_old_one_can_be_taught(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(STORED / "format-1.zip", "old")
    before = bcmr.load("old/count").scores(["Minutes downtown"])
    for named in ((), ("-m", "old/count")):
        cli("teach", *named, as_file(tmp_path, CORRECTIONS))
        assert bcmr.load(*named[1:]).predict(list(CORRECTIONS)) == list(CORRECTIONS.values())
    assert bcmr.load("old/count").scores(["Minutes downtown"]) == before
