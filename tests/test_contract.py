"""What every method's model does, freshly trained or stored by a release."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import bcmr
from bcmr.loading.models import METHODS
from bcmr.model.explanation import evidence_line
from bcmr.patterns.method import Method
from tests.conftest import digest
from tools.data import write_rows

STORED = Path(__file__).parent / "stored_models"
EXPECTED = {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(STORED.glob("*.json"))}
TEXTS = ["The room was dirty. Never again.", "The pool was superb. We will be back.", "Awful", "qqq zzz", ""]


@pytest.fixture(scope="module", params=METHODS)
def any_model(request, corpus, tmp_path_factory):
    return bcmr.train(corpus, tmp_path_factory.mktemp("contract") / "model", method=request.param)


def test_labels_scores_and_evidence_agree(any_model, both_ways):
    both_ways()
    model = bcmr.load(any_model.generation.folder)
    labels = model.predict(TEXTS)
    assert labels[:3] == ["negative", "positive", "negative"]
    if "neutral" in model.classes:
        assert labels[3:] == ["neutral", "neutral"] and model.scores(TEXTS[3:]).tolist() == [0, 0]
    else:  # unknown words leave only the baseline, and no words leave nothing
        assert [item.kind for item in model.explain(TEXTS[3]).evidence] == ["baseline"] and labels[4] == ""
    for text, label, score in zip(TEXTS, labels, model.scores(TEXTS), strict=True):
        explained = model.explain(text)
        weights = [item.weight for item in explained.evidence]
        assert (explained.label, explained.score, sum(weights)) == (
            label,
            pytest.approx(score, abs=1e-4),
            pytest.approx(score, abs=1e-4),
        )
        assert weights == sorted(weights, key=abs, reverse=True)
        assert "".join(piece for piece, _ in explained.pieces()) == text
    assert any("dirty" in item.pattern and item.weight < 0 for item in model.explain(TEXTS[0]).evidence[:6])


def test_probabilities_where_the_method_has_them(any_model):
    if any_model.method == "svm":
        with pytest.raises(bcmr.BcmrError, match="not probabilities"):
            any_model.probabilities(TEXTS)
        return
    chances = any_model.probabilities(TEXTS[:2])
    assert chances.sum(axis=1) == pytest.approx(1) and [any_model.classes[at] for at in chances.argmax(axis=1)] == [
        "negative",
        "positive",
    ]
    assert any_model.explain(TEXTS[1]).probabilities["positive"] == pytest.approx(chances[1, -1])


def test_order_and_workers_do_not_change_the_model(any_model, rows, tmp_path):
    again = bcmr.train(
        write_rows(tmp_path / "reversed.jsonl", rows[::-1]), tmp_path / "model", method=any_model.method, workers=1
    )
    assert digest(again) == digest(any_model) == digest(pickle.loads(pickle.dumps(any_model)))


def test_the_commands(any_model, cli, corpus, rows):
    model = ("-m", any_model.generation.folder)
    info = json.loads(cli("info", *model, "--json").out)
    assert sum(info["reviews"].values()) == len(rows) and {"format_version", "sentences", "patterns"} <= set(info)
    assert info["digest"] in cli("info", *model).out and "is whole" in cli("verify", *model).out
    assert cli("lookup", *model, TEXTS[0]).out.startswith("negative")
    assert json.loads(cli("evaluate", *model, corpus, "--json").out)["balanced_error"] < 0.1
    labelled = list(map(json.loads, cli("predict", *model, corpus, "--explain").out.splitlines()))
    assert [row["sentiment"] for row in labelled] == any_model.predict(row["text"] for row in rows)
    for row in labelled[:40]:
        evidence = [item for item in any_model.explain(row["text"]).evidence if item.kind != "baseline"]
        assert row["sentiment_evidence"] == evidence_line(evidence[:3])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    for archive in STORED.glob("*.zip"):
        shutil.unpack_archive(archive, folder / archive.stem)
    return folder


def test_the_default_method_is_the_one_last_released(stored):
    """Changing a default changes every new model, so it must never happen by accident."""
    assert bcmr.load(stored / "format-2/count").stored_method == Method()


@pytest.mark.parametrize(("form", "kind"), [(form, kind) for form, kinds in EXPECTED.items() for kind in kinds])
def test_stored_models_still_open(form, kind, stored):
    expected, model = EXPECTED[form][kind], bcmr.load(stored / form / kind)
    assert model.generation.verify() and model.info() == expected["info"]
    for answer in expected["answers"]:
        explained = model.with_vote(answer["vote"]).explain(answer["text"])
        assert (explained.label, explained.score) == (answer["label"], pytest.approx(answer["score"], abs=1e-4))
        if answer.get("probabilities"):
            assert explained.probabilities == pytest.approx(answer["probabilities"], abs=1e-4)
        weights = {(item.pattern, item.kind, item.positive, item.negative): item.weight for item in explained.evidence}
        for *key, weight in answer["evidence"]:
            assert np.isclose(weights[tuple(key)], weight, atol=1e-4)
