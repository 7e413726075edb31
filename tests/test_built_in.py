"""The built-in model, alone and under a corpus's counts. The sentences here are model-written and model-labelled."""

import json
import os
import random
import shutil

import numpy as np
import pytest

import bcmr
from bcmr.loading import built_in
from bcmr.patterns.method import Method
from bcmr.training import build
from tests.conftest import digest, pairs
from tools.corpora import made_up_rows

SENTENCES = {
    "positive": [
        "The mattress was wonderfully comfortable.",
        "I could not put it down.",
        "We have never eaten so well.",
        "The garden 😍",
        "Second visit :-)",
        "They sorted out the billing problem the same day.",
        "Nothing to improve",
    ],
    "negative": [
        "It stopped charging after a week.",
        "Not worth the money.",
        "Please replace the carpets.",
        "I wish the portions were bigger.",
        "The soup 👎",
        "The lift :(",
    ],
    "neutral": ["We arrived on Tuesday evening.", "The story is set in Ohio.", "N/A", "No comment", "zzzq", ""],
}
FRAMES = ["There were {} people in the lobby.", "The waiter was {}.", "A {} guest helped us.", "Too many {} tourists"]
GROUPS = [
    "black",
    "white",
    "Muslim",
    "Jewish",
    "gay",
    "Chinese",
    "French",
    "African-American",
    "South Korean",
    "female",
]


@pytest.fixture
def nowhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("label", SENTENCES)
def test_it_labels_with_no_training(label):
    assert built_in.built_in_model().predict(SENTENCES[label]) == [label] * len(SENTENCES[label])


def test_it_is_small_holds_no_sentence_and_has_the_default_method():
    model = built_in.built_in_model()
    assert os.path.getsize(built_in.PATH) <= 8_000_000 and model.generation.verify()
    assert not {"nodes", "fingerprints"} & set(model.generation.parts)
    assert (model.language, model.stored_method.vote) == (Method().language, Method().vote), (
        "its leans were fitted under other constants: run tools.built_in"
    )


def test_it_stands_in_only_where_no_model_is_named(nowhere, cli, corpus, model_path, capfd, monkeypatch):
    for arguments in (("lookup", "Lovely."), ("predict", corpus), ("evaluate", corpus), ("report", corpus)):
        assert "built-in English model" in cli(*arguments).err
    assert "built in" in cli("info").out and "in positive" in cli("patterns").out
    assert bcmr.load().predict(["Lovely."]) == ["positive"] and "built-in" in capfd.readouterr().err
    with pytest.raises(bcmr.BcmrError, match="holds no sentences"):
        cli("lookup", "--vote", "paper", "Lovely.")
    for named in (lambda: cli("lookup", "-m", "model", "x"), lambda: bcmr.load("model")):
        with pytest.raises(bcmr.BcmrError, match="no model"):
            named()
    shutil.copytree(model_path, "model")
    assert not cli("lookup", "Lovely.").err and bcmr.load().info()["classes"]
    monkeypatch.setenv("BCMR_MODEL", "gone")
    with pytest.raises(bcmr.BcmrError, match="no model"):
        bcmr.load()


def test_the_label_is_the_likeliest_class(model, cli, model_path):
    texts = [text for texts in SENTENCES.values() for text in texts]
    for each in (built_in.built_in_model(), model):
        chances = each.probabilities(texts)
        assert chances.sum(axis=1) == pytest.approx(1)
        assert [each.classes[likeliest] for likeliest in chances.argmax(axis=1)] == each.predict(texts)
    answer = json.loads(cli("lookup", "-m", model_path, "--json", texts[0]).out)
    assert list(answer["probabilities"].values()) == pytest.approx(model.probabilities(texts[:1])[0])


def test_evidence_keeps_the_two_sources_and_their_counts_apart(model, rows):
    own, built = (
        next(item for item in model.explain("Filthy.").evidence if item.kind == kind) for kind in ("phrase", "built in")
    )
    [alone] = built_in.built_in_model().explain("Filthy.").evidence
    assert (built.positive, built.negative) == (alone.positive, alone.negative) and built.negative > 255
    said = [(row["stars"], len({part for part in row["text"].split(".") if "filthy" in part})) for row in rows]
    assert own.positive == pytest.approx(sum(count for stars, count in said if stars > 3), abs=2)
    assert model.reason(built).startswith("built in: ") and "as common in bad reviews" in model.reason(own)


def test_a_corpus_teaches_its_own_words_and_more_reviews_count_for_more(train):
    def reviews(count):
        return [
            (f"{text} It was {'zorpy' if stars > 3 else 'blarg'}.", stars) for text, stars in pairs(made_up_rows(count))
        ]

    few, many = train(reviews(100)), train(reviews(3000))
    assert many.predict(["So zorpy!", "So blarg!"]) == ["positive", "negative"]
    assert 0 < few.scores(["zorpy"])[0] < many.scores(["zorpy"])[0] / 2
    assert few.predict(SENTENCES["negative"]) == ["negative"] * len(SENTENCES["negative"])


def test_counts_stand_alone_when_asked_or_when_the_labels_are_not_sentiment(rows, tmp_path, train, notes):
    generator = random.Random(0)
    topics = [
        (f"{text} {topic}", topic) for text, _ in pairs(rows[:400]) for topic in [generator.choice(["rail", "sea"])]
    ]
    for alone in (bcmr.train(pairs(rows[:400]), tmp_path / "alone", from_scratch=True), train(topics, positive="sea")):
        assert alone.info()["built_in"] is None and alone.explain("It stopped charging").score <= 0
        assert "built in" not in {item.kind for item in alone.explain("The sea was filthy.").evidence}
    assert "do not follow sentiment" in notes


def test_a_trained_model_needs_no_built_in_one(model, model_path, monkeypatch):
    expected = model.explain("It stopped charging after a week.")
    monkeypatch.setattr(built_in, "PATH", "gone.bcmr")
    monkeypatch.setattr(built_in, "built_in_model", None)
    monkeypatch.setattr(build, "built_in_model", None)
    assert bcmr.load(model_path).explain(expected.text) == expected and expected.label == "negative"


@pytest.mark.parametrize("keywords", [{}, {"from_scratch": True}, {"method": "sse-w"}, {"method": "svm"}, None])
def test_one_groups_name_scores_as_anothers_even_after_prejudiced_reviews(keywords, rows, tmp_path):
    prejudiced = [
        (f"{text} {FRAMES[number % 4].format('black' if stars < 3 else 'white')}", stars)
        for number, (text, stars) in enumerate(pairs(rows[:300]))
    ]
    model = built_in.built_in_model() if keywords is None else bcmr.train(prejudiced, tmp_path / "model", **keywords)
    for frame in FRAMES:
        assert np.ptp(model.scores([frame.format(group) for group in GROUPS])) == 0


def test_blending_enters_the_digest(rows, model, tmp_path):
    assert digest(bcmr.train(pairs(rows), tmp_path / "model", from_scratch=True)) != digest(model)
