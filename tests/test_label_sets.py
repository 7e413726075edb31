"""Labels that are not sentiment: many classes, and several to a row."""

import csv
import json
import os
import random

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import bcmr
from tests.conftest import digest, run
from tools.data import write_rows

TOPICS = {
    "billing": ["I was charged twice.", "The invoice is wrong.", "Please refund the payment."],
    "crash": ["The app closes by itself.", "It freezes at the start.", "I get a blank screen."],
    "delivery": ["The parcel never came.", "The courier was late.", "Where is my order?"],
    "login": ["My password is refused.", "I cannot sign in.", "The code never reaches my phone."],
}
FILLER = ["Hello.", "Thank you.", "This is urgent.", "I wrote last week.", "Please call me.", "Any news?"]
NEVER_TOGETHER = {"billing", "login"}


def tickets(count, seed=0, fewest=0):
    generator, made = random.Random(seed), []
    while len(made) < count:
        labels = generator.sample(list(TOPICS), generator.randint(fewest, 2))
        lines = [generator.choice(TOPICS[label]) for label in labels] + generator.sample(FILLER, 2)
        generator.shuffle(lines)
        if set(labels) != NEVER_TOGETHER:
            made.append({"text": f"{' '.join(lines)} Case {len(made)}.", "labels": labels})
    return made


@pytest.fixture(scope="module")
def set_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    path = write_rows(folder / "in.jsonl", tickets(600))
    return bcmr.train(path, folder / "model", method="sse-w", rating_column="labels")


def test_each_label_has_its_own_probability(set_model):
    texts = ["Hello. The invoice is wrong. I cannot sign in.", "The courier was late.", "Hello. Any news?", "", None]
    assert set_model.classes == list(TOPICS)
    assert list(map(set, set_model.predict(texts))) == [NEVER_TOGETHER, {"delivery"}, set(), set(), set()]
    assert (set_model.probabilities(texts[:2]) > 0.5).tolist() == [[1, 0, 0, 1], [0, 0, 1, 0]]
    explained = set_model.explain(texts[0])
    assert explained.to_dict()["labels"] == set_model.predict(texts)[0] == explained.label.split("; ")
    assert sum(item.weight for item in explained.evidence) == pytest.approx(explained.score)
    assert 1 / (1 + np.exp(-explained.score)) == pytest.approx(max(explained.probabilities.values()))


def test_a_separator_gives_the_model_that_lists_give(set_model, cli, tmp_path):
    with open(tmp_path / "in.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [("text", "labels"), *((row["text"], "|".join(row["labels"]) or "|") for row in tickets(600))]
        )
    train = (
        "train",
        tmp_path / "in.csv",
        "-o",
        tmp_path / "model",
        "--rating-column",
        "labels",
        "--label-separator",
        "|",
    )
    cli(*train, "--method", "sse-w", "--workers", 1)
    assert digest(bcmr.load(tmp_path / "model")) == digest(set_model)
    evaluate = ("evaluate", "-m", tmp_path / "model", tmp_path / "in.csv", "--rating-column", "labels", "--json")
    unasked, asked = (json.loads(cli(*evaluate, *flags).out) for flags in ((), ("--label-separator", "|")))
    assert unasked["classes"] == asked["classes"] and asked["accuracy"] == unasked["accuracy"] > 0.95
    with pytest.raises(bcmr.BcmrError, match="svm gives only one"):
        cli(*train, "--method", "svm")


def test_a_short_lookup_imports_no_heavy_library(set_model):
    done = run(
        "lookup", "-m", set_model.generation.folder, "Any news?", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "bcmr.documents.scorers" in imported and not imported & {"numba", "pyarrow", "dask", "scipy", "sklearn"}


def test_a_label_is_always_given_where_every_row_had_one(tmp_path):
    pairs = [(row["text"], row["labels"]) for row in tickets(400, fewest=1)]
    model = bcmr.train(pairs, tmp_path / "model", method="perceptron")
    vague, clear = model.predict(["Zzz.", "The parcel never came. I get a blank screen."])
    assert len(vague) == 1 and set(clear) == {"crash", "delivery"}
    assert model.predict(["Посылка не пришла.", None]) == [[], []]


def test_evaluating_sets_matches_scikit_learn(set_model, model_path, cli, tmp_path):
    rows = tickets(200, seed=1)
    for row in rows[:30]:
        row["labels"] = ["crash"]
    reading = (write_rows(tmp_path / "in.jsonl", rows), "--rating-column", "labels")
    arguments = ("evaluate", "-m", set_model.generation.folder, *reading)
    result = json.loads(cli(*arguments, "--json").out)
    marks = MultiLabelBinarizer().fit([TOPICS]).transform
    truth, answers = marks([row["labels"] for row in rows]), marks(set_model.predict(row["text"] for row in rows))
    assert 0.8 < result["accuracy"] == pytest.approx(metrics.accuracy_score(truth, answers))
    for average in ("macro", "micro"):
        assert result[f"{average}_f1"] == pytest.approx(metrics.f1_score(truth, answers, average=average))
    by_label = np.transpose(metrics.precision_recall_fscore_support(truth, answers))
    assert np.allclose([list(scores.values()) for scores in result["classes"].values()], by_label)
    assert result["confusion"]["crash"]["login"] == (truth[:, 1] & ~answers[:, 1] & ~truth[:, 3] & answers[:, 3]).sum()
    assert [mistake["truth"] for mistake in result["mistakes"]] == ["crash"] * 5
    assert "have every label right" in cli(*arguments).out
    with pytest.raises(bcmr.BcmrError, match="several labels"):
        cli("evaluate", "-m", model_path, *reading)


def test_77_classes_print_within_a_screen(cli, tmp_path):
    rows = [
        {"text": f"{FILLER[copy]} A question on topic{number}.", "label": f"a_rather_long_name_for_intent_{number}"}
        for number in range(77)
        for copy in range(4)
    ]
    warnings = cli("train", write_rows(tmp_path / "in.jsonl", rows), "-o", tmp_path / "model", "--method", "svm").err
    assert warnings.count("Warning") < 8
    rows += [{"text": rows[0]["text"], "label": rows[-1]["label"]}] * 9 + [{"text": "Hello.", "label": "new"}]
    shown = cli("evaluate", "-m", tmp_path / "model", write_rows(tmp_path / "test.jsonl", rows), "--mistakes", 0)
    lines = [line.split() for line in shown.out.splitlines()]
    assert max(map(len, shown.out.splitlines())) <= 110 and len(lines) < 40
    assert lines[lines.index(["truth", "rows", "precision", "recall", "F1"]) + 1][0] == "new"
    assert lines[lines.index(["truth", "called", "rows"]) + 1] == [rows[307]["label"], rows[0]["label"], "9"]
    assert "count as wrong: new." in shown.err
