"""Two models on one file."""

import json
import shutil

import click
import numpy as np
import pytest

import bcmr
from bcmr import BcmrError
from bcmr.evaluation.compare import paired_gain
from tests.conftest import pairs
from tools.data import write_rows


@pytest.fixture(scope="module")
def retrained(model_path, rows, tmp_path_factory):
    """A good generation, then one that was trained on stars the wrong way round."""
    folder = shutil.copytree(model_path, tmp_path_factory.mktemp("compare") / "model")
    return bcmr.train([(text, 6 - stars) for text, stars in pairs(rows)], folder)


def test_it_agrees_with_predict_and_evaluate(cli, model, model_path, retrained, corpus, rows, tiny_buffers):
    folder, texts = retrained.generation.folder, [row["text"] for row in rows]
    result = json.loads(cli("compare", f"{folder}@previous", folder, corpus, "--json", "--changes", 4).out)
    is_changed = np.array(model.predict(texts)) != np.array(retrained.predict(texts))
    assert (result["rows"], result["changed"]) == (len(rows), is_changed.sum()) and result["changed"] > 100
    assert sum(move["rows"] for move in result["transitions"]) == result["changed"]
    labelled = result["labelled"]
    for side, path in ("old", model_path), ("new", folder):
        alone = json.loads(cli("evaluate", "-m", path, corpus, "--json").out)
        assert labelled["rows"] == alone["rows"]
        assert (labelled["accuracy"][side], labelled["macro_f1"][side]) == pytest.approx(
            (alone["accuracy"], alone["macro_f1"])
        )
    assert (labelled["mended"] - labelled["broken"]) / labelled["rows"] == pytest.approx(labelled["accuracy"]["gain"])

    distances = np.abs(model.scores(texts) - retrained.scores(texts)) * is_changed
    furthest = [rows[row] for row in np.argsort(-distances, kind="stable")[:4]]
    for change, row in zip(result["changes"], furthest, strict=True):
        assert change["text"] == row["text"]
        assert change["truth"] == (None if row["stars"] == 3 else "positive" if row["stars"] > 3 else "negative")
        moved = change["patterns"][0]
        evidence = model.explain(row["text"]).evidence
        assert moved["old"] == sum(item.weight for item in evidence if item.pattern == moved["pattern"]) != moved["new"]


def test_the_gate(cli, model_path, retrained, corpus):
    worse = retrained.generation.folder
    assert "0 of 1,500 labels changed" in cli("compare", model_path, model_path, corpus, "--max-loss", 0).out
    assert "paired 95% interval" in cli("compare", worse, model_path, corpus, "--max-loss", 0).out
    with pytest.raises(BcmrError, match=r"accuracy is lower by 0\.\d+, which is more than --max-loss 0.05"):
        cli("compare", model_path, worse, corpus, "--max-loss", 0.05)
    with pytest.raises(click.UsageError, match="empty"):
        cli("compare", "", worse, corpus, "--max-loss", 0.05)


def test_a_file_without_labels(cli, model_path, retrained, rows, tmp_path):
    texts = [{"text": row["text"] + "\x1b[31m"} for row in rows[:50]] + [{"text": " "}]
    arguments = "compare", model_path, retrained.generation.folder, write_rows(tmp_path / "texts.jsonl", texts)
    printed = cli(*arguments).out
    assert "of 50 labels changed" in printed and "was " in printed
    assert "labelled rows" not in printed and "\x1b" not in printed
    with pytest.raises(BcmrError, match="rating"):
        cli(*arguments, "--max-loss", 0.01)


def test_the_interval_is_that_of_resampling_rows():
    random = np.random.default_rng(1)
    truth = random.integers(0, 3, 600)
    old = np.where(random.random(600) < 0.6, truth, random.integers(0, 3, 600))
    new = np.where(random.random(600) < 0.1, truth, old)
    gains = (new == truth).astype(int) - (old == truth)
    expected = np.quantile(random.choice(gains, (4000, 600)).mean(axis=1), [0.025, 0.975])
    classes = [("a",), ("b",), ("c",)]
    assert paired_gain(classes, truth, old, new)["accuracy"]["interval"] == pytest.approx(expected, abs=0.002)
    assert paired_gain(classes, truth, old, old)["macro_f1"]["interval"] == [0, 0]


def test_models_of_other_kinds(cli, model_path, corpus, rows, tmp_path):
    stars = bcmr.train(corpus, tmp_path / "stars", method="perceptron", classes=5).generation.folder
    with pytest.raises(BcmrError, match="different classes"):
        cli("compare", model_path, stars, corpus)
    tagged = [
        {"text": row["text"], "labels": [word for word in ("room", "pool", "was") if word in row["text"]]}
        for row in rows
    ]
    file = write_rows(tmp_path / "tagged.jsonl", tagged)
    bcmr.train(write_rows(tmp_path / "few.jsonl", tagged[:20]), tmp_path / "old", method="perceptron")
    bcmr.train(file, tmp_path / "new", method="perceptron")
    result = json.loads(cli("compare", tmp_path / "old", tmp_path / "new", file, "--json").out)
    for side in "old", "new":
        alone = json.loads(cli("evaluate", "-m", tmp_path / side, file, "--json").out)
        assert result["labelled"]["macro_f1"][side] == pytest.approx(alone["macro_f1"])
    assert result["changed"] >= result["labelled"]["mended"] > 0
