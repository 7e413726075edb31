"""Weights, scores and the band against the plain reference; and floors for accuracy on real reviews."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import bcmr
from bcmr.index.counts import all_counts
from bcmr.loading.built_in import built_in_model
from bcmr.model.held_out import count_index
from bcmr.patterns.method import Method, method_of
from tests import reference_vote as reference
from tests.test_exact_counts import listed
from tools.demo import demo_rows

DEMO = Path(__file__).parents[1] / ".venv/demo"
GRAMMAR = "the was we it not never but very and".split()
PLAIN = "desk lamp door soup tram gate".split()
LEANING = {False: "moss reed awful dirty cute".split(), True: "fork kiln lovely superb sick".split()}


def random_sentence(generator, is_positive):
    pools = [GRAMMAR, PLAIN, LEANING[is_positive], LEANING[not is_positive]]
    weights = (5, 3, 1.4, 0.5) if is_positive else (5, 3, 1.2, 0.6)
    words = [generator.choice(pool) for pool in generator.choices(pools, weights, k=generator.randint(3, 9))]
    return " ".join(word + "," * (generator.random() < 0.05) for word in words).rstrip(",") + "."


def random_review(generator, is_positive):
    return " ".join(dict.fromkeys(random_sentence(generator, is_positive) for _ in range(generator.randint(1, 8))))


@pytest.fixture(scope="module")
def reviews():
    generator = random.Random(0)
    return [(random_review(generator, stars > 3), stars) for stars in generator.choices([1, 5], [2, 3], k=500)]


@pytest.fixture(scope="module")
def counts(reviews):
    return reference.Counts(reviews)


@pytest.fixture(scope="module")
def alone(reviews, tmp_path_factory):
    return bcmr.train(reviews, tmp_path_factory.mktemp("alone") / "model", from_scratch=True)


def test_weights(alone, counts):
    expected = {" ".join(phrase): counts.weight(phrase) for phrase in list(counts.counts) if phrase}
    stored = {row["pattern"]: row["weight"] for row in listed(alone, "phrase")}
    assert len(stored) > 100 and stored == pytest.approx({k: v for k, v in expected.items() if v}, abs=1e-5)


def test_scores_and_evidence(alone, counts, both_ways):
    both_ways()
    generator, balance = random.Random(1), alone.generation.manifest["balance"]
    texts = [
        random_review(generator, number % 2 == 0) + " horrific gate, not great." * (number < 5) for number in range(30)
    ]
    expected = [reference.score(text, counts.weight, balance) for text in texts]
    assert balance != 1 and alone.scores(texts) == pytest.approx(expected, abs=1e-4)
    for explained in alone.explain_all(texts[:10]):
        assert sum(item.weight for item in explained.evidence) == pytest.approx(explained.score)
        assert len({(item.pattern, item.kind) for item in explained.evidence}) == len(explained.evidence)


def test_the_band_the_labels_and_their_probabilities(alone, reviews, counts):
    low, high = reference.band(reviews, counts)
    assert alone.band == pytest.approx((low, high), abs=1e-4) and -1.75 < low < 0 < high < 1.75
    texts = [random_sentence(random.Random(seed), seed % 2 == 0) for seed in range(60)]
    scores = np.array([reference.score(text, counts.weight) for text in texts])
    labels = np.where(scores > high, "positive", np.where(scores < low, "negative", "neutral")).tolist()
    assert alone.predict(texts) == labels and len(set(labels)) == 3
    _, neutral, positive = alone.probabilities(texts)[scores > 0].T
    assert np.log(positive / neutral) == pytest.approx(0.5 * (scores[scores > 0] - high), abs=1e-4)


def test_the_band_is_no_wider_than_its_cap(model_alone):
    assert model_alone.band == (-1.75, 1.75)


def test_the_balance_makes_fewest_errors_on_held_out_reviews(alone, reviews, counts):
    weights = [counts.without(row) for row in reviews]
    even, doubled = (
        np.array([reference.score(row[0], weight, balance) for row, weight in zip(reviews, weights, strict=True)])
        for balance in (1, 2)
    )
    is_positive = np.array([stars > 3 for _, stars in reviews])

    def error(balance):
        is_wrong = (even + (balance - 1) * (doubled - even) > 0) != is_positive
        return (is_wrong[is_positive].mean() + is_wrong[~is_positive].mean()) / 2

    assert error(alone.generation.manifest["balance"]) < min(map(error, np.linspace(0.5, 2.8, 24))) + 0.015 < error(2.8)


def test_blending_adds_a_share_of_the_counts(rows, tmp_path):
    reviews = [(row["text"].lower().replace("!", "."), row["stars"]) for row in rows[:400]]
    blended = bcmr.train(reviews, tmp_path / "model")
    weights = {tuple(row["pattern"].split()): row["weight"] for row in listed(blended, "phrase")}
    smaller = min(blended.info()["classes"].values())
    texts = ["the room was not clean enough", "the bed was awful but the pool was superb", "never again"]
    added = [reference.added_score(text, lambda phrase: weights.get(phrase, 0), smaller) for text in texts]
    assert all(added) and blended.scores(texts) - built_in_model().scores(texts) == pytest.approx(added, abs=1e-4)


def test_a_model_answers_by_its_own_method_not_the_default(train, reviews):
    method = Method(vote=Method().vote._replace(after_contrast=3.0))
    model, text = train(reviews[:150], method), "the desk but lovely"
    assert bcmr.load(model.generation.folder).stored_method == method
    assert model.scores([text])[0] > 1.5 * train(reviews[:150]).scores([text])[0] > 0


def test_format_1_states_every_constant_that_its_answers_depend_on():
    stated = json.loads((Path(bcmr.__file__).parent / "patterns/format-1.json").read_text("utf-8"))
    read = method_of({"format_version": 1}).stored()
    assert all(stated[group] == read[group] for group in ("counting", "emphasis", "weights", "vote", "held_out"))


@pytest.mark.skipif(not DEMO.exists(), reason="`make test` fetches the demo's reviews")
@pytest.mark.parametrize(("from_scratch", "floor"), [(True, 0.84), (False, 0.87)])
def test_accuracy_on_real_film_reviews(from_scratch, floor, tmp_path):
    rows = random.Random(0).sample(demo_rows(DEMO), 7000)
    training = [(row["text"], row["label"]) for row in rows[:5000]]
    scores = bcmr.train(training, tmp_path / "model", from_scratch=from_scratch).scores(
        row["text"] for row in rows[5000:]
    )
    assert np.mean((scores > 0) == [row["label"] for row in rows[5000:]]) > floor


@pytest.mark.parametrize("scale, size", [(1, 4), (1 << 32, 8)])
def test_held_out_counts_are_widened_only_where_they_must_be(model, monkeypatch, scale, size):
    def scaled(generation, name):
        return all_counts(generation, name) * (scale if name.endswith("emphasis") else 1)

    monkeypatch.setattr("bcmr.model.held_out.all_counts", scaled)
    index = count_index(model.generation, model.scorer.method.held_out)
    for name in index._fields[:4]:
        assert getattr(index, name).itemsize == size
        assert getattr(index, name).tolist() == scaled(model.generation, name).tolist()
