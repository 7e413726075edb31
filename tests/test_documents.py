import json
import random
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import bcmr
from bcmr.documents import dataset, fit, ngrams, sequence, terms
from bcmr.documents.encoded import Documents
from bcmr.documents.mixture import fit_mixture
from bcmr.documents.targets import Targets
from bcmr.loading.models import DOCUMENT_METHODS
from bcmr.model.explanation import evidence_line
from bcmr.runtime import jit
from bcmr.runtime.arrays import offsets_of
from bcmr.runtime.hashing import GOLDEN, chain, hash_words, mix
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from tests.conftest import digest, pairs
from tools.data import write_rows

WORDS = [[3, 1, 4, 1, 5, 2, 0, 5], [2], [4, 4]]
DOCUMENTS = Documents(np.concatenate(WORDS).astype(np.int32), offsets_of(list(map(len, WORDS))), np.array([0, 2, 1]))
SETTINGS = sequence.SequenceSettings(window=3, dimensions=4, dropout=0, cut=0, attack=0)
CLASSES, SETS = Targets.of_classes(["a", "b", "c"]), Targets.of_sets([["a", "c"], [], ["b", "c"]])


def plain_logits(parameters):
    """The model as the paper writes it."""
    table = sequence.full_table(parameters).reshape(6, 3, 4)
    for words in WORDS:
        padded = [0, 0, *words, 0, 0]
        windows = [
            parameters["bias"]
            + sum(table[word, 2 - place] for place, word in enumerate(padded[start : start + 3]) if word)
            for start in range(len(words) + 2)
        ]
        places = np.arange(1, len(windows) + 1) / len(windows)
        weights = expit(np.outer(places, parameters["slopes"]) + parameters["shifts"]).sum(axis=1) + (
            not len(parameters["slopes"])
        )
        yield (
            parameters["classifier"].reshape(3, 4) @ (weights @ np.tanh(windows) / weights.sum())
            + parameters["class_bias"]
        )


@pytest.mark.parametrize(
    ("method", "targets"), [("sse", CLASSES), ("sse-w", CLASSES), ("ltc", CLASSES), ("sse-w", SETS)]
)
def test_gradients_agree_with_finite_differences(method, targets, monkeypatch):
    monkeypatch.setattr(jit, "INTERPRETED_BYTES", 1 << 60)  # in double precision, without compiling for it
    jit.expect(0)
    generator = np.random.default_rng(0)
    parameters = {
        name: generator.normal(0, 0.5, values.shape)
        for name, values in sequence.initial_parameters(method, 5, 3, SETTINGS, generator).items()
    }

    def loss():
        logits, truth = np.array(list(plain_logits(parameters))), targets.membership[DOCUMENTS.classes]
        return -(
            log_expit(np.where(truth, logits, -logits)) if targets.are_sets else log_softmax(logits, 1)[truth]
        ).sum()

    learner = sequence.SequenceLearner(parameters, targets, SETTINGS, ThreadPoolExecutor(1), 1)
    assert learner.logits(parameters, DOCUMENTS) == pytest.approx(np.array(list(plain_logits(parameters))), abs=1e-5)
    table = np.zeros_like(parameters["table"])
    gradients = {"table": table, **learner.gradients(DOCUMENTS, 1.0, table.__setitem__)}
    assert set(gradients) == set(parameters)
    for name, values in parameters.items():
        for position in np.ndindex(values.shape):
            losses = []
            for step in (1e-5, -2e-5, 1e-5):
                values[position] += step
                losses.append(loss())
            assert gradients[name][position] == pytest.approx((losses[0] - losses[1]) / 2e-5, abs=1e-5), (
                name,
                position,
            )


def test_bags_equal_scikit_learns_and_the_cut_keeps_the_telling_ones():
    generator = random.Random(0)
    texts = [[*generator.choices(range(1, 7), k=generator.randint(1, 9)), 7 + number % 2] for number in range(40)]
    documents = Documents(np.concatenate(texts).astype(np.int32), offsets_of(list(map(len, texts))), np.arange(40) % 2)
    hashes = mix(np.arange(9))

    def bags_with(most):
        features = ngrams.choose_features(documents, hashes, 3, most, by_information=True)
        return ngrams.bags_of(hashes[documents.words], documents.offsets, 3, features)

    bags = bags_with(1000)
    expected = TfidfVectorizer(ngram_range=(1, 3), min_df=3, sublinear_tf=True).fit_transform(
        " ".join(f"w{word}" for word in text) for text in texts
    )
    for row in range(40):
        assert sorted(bags.values[bags.offsets[row] : bags.offsets[row + 1]]) == pytest.approx(
            sorted(expected[row].data), abs=1e-6
        )
    assert set(documents.words[bags_with(2).starts]) == {7, 8}


def test_threads_buckets_and_seeds(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "BUCKET_WORDS", 200_000)
    long = [(f"{text} " * 40, stars) for text, stars in pairs(rows[:700])]  # enough for a batch to be shared
    digests = [
        digest(bcmr.train(long, tmp_path / "model", method="sse-w", ngrams=2, seed=seed, workers=workers))
        for seed, workers in ((1, 1), (1, 2), (2, 2))
    ]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    ("method", "classes", "labels"), [("sse-w", 5, "12345"), ("svm", 4, "1245"), ("perceptron", 5, "12345")]
)
def test_stars_as_classes(method, classes, labels, rows, cli, tmp_path):
    path = write_rows(tmp_path / "in.jsonl", ({**row, "text": f"{row['text']} Grade{row['stars']}."} for row in rows))
    shown = cli("train", path, "-o", tmp_path / "model", "--method", method, "--classes", classes).out
    assert ("Weight by position" in shown) == (method == "sse-w")
    assert bcmr.load(tmp_path / "model").classes == list(labels)
    result = json.loads(cli("evaluate", "-m", tmp_path / "model", path, "--json").out)
    assert result["accuracy"] > 0.95 and list(result["classes"]) == list(labels)


@pytest.mark.parametrize("method", ["ltc", "svm"])
def test_any_label_column_and_a_class_of_one(method, tmp_path):
    rows = [(f"A note {number} on {topic}.", topic) for number in range(60) for topic in ("trade", "grain")] + [
        ("Gold.", "gold"),
        ("", "trade"),
    ]
    with pytest.warns(UserWarning) as warned:
        model = bcmr.train(rows, tmp_path / "model", method=method)
    assert any("Only 1 review of class 'gold'" in str(warning.message) for warning in warned)
    assert model.classes == ["gold", "grain", "trade"] and model.predict(["A note on grain", "..."]) == ["grain", ""]


def test_sse_w_learns_where_to_look(tmp_path):
    generator = random.Random(0)
    reviews = [generator.choices(["up", "down"], k=30) for _ in range(3000)]
    model = bcmr.train(
        [(" ".join(words), int(words[-3:].count("up") > 1)) for words in reviews],
        tmp_path / "model",
        method="sse-w",
        ngrams=1,
    )
    assert model.info()["position_weights"][-1] > 3 * max(model.info()["position_weights"][:7])


def test_the_papers_settings_learn_and_divergence_is_named(corpus, tmp_path):
    model = bcmr.train(corpus, tmp_path / "model", method="sse", paper_settings=True)
    assert model.info()["settings"]["dimensions"] == 50 and model.info()["validation_error"] < 0.1
    with pytest.raises(bcmr.BcmrError, match=r"diverged.*--learning-rate"):
        bcmr.train(corpus, tmp_path / "model", method="sse", paper_settings=True, learning_rate=1e6)
    assert digest(bcmr.load(tmp_path / "model")) == digest(model)


def test_a_cut_leaves_out_one_stretch_and_never_a_whole_review():
    generator = np.random.default_rng(0)
    lengths = generator.integers(1, 30, 200)
    whole = Documents(np.arange(lengths.sum(), dtype=np.int32), offsets_of(lengths), np.arange(200) % 2)
    cut = whole.without_a_stretch(0.6, generator)
    assert len(cut.words) < 0.8 * len(whole.words)
    for before, after in zip(*(np.split(each.words, each.offsets[1:-1]) for each in (whole, cut)), strict=True):
        missing = np.setdiff1d(before, after)
        assert len(missing) < 0.6 * len(before)
        assert (np.diff(missing) == 1).all()
        assert after.tolist() == np.setdiff1d(before, missing).tolist()
    assert whole.without_a_stretch(0, generator).words.tolist() == whole.words.tolist()


@pytest.mark.parametrize("method", DOCUMENT_METHODS)
def test_a_word_of_two_reviews_is_in_no_file_and_moves_no_score(method, rows, tmp_path):
    planted = "Ask for Zebulon, Zebulon Quarrington on 5550142, 5550142."
    reviews = [*pairs(rows[:40]), (f"Awful. {planted}", 1), (f"{planted} Never again.", 1)]
    with warnings.catch_warnings(action="ignore"):
        model = bcmr.train(reviews, tmp_path / "model", method=method)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "model").rglob("*") if path.is_file())
    for word in ("zebulon", "quarrington", "5550142"):
        [word_hash] = hash_words([word])
        assert not any(
            trace in stored
            for trace in (word.encode(), word_hash.tobytes(), mix(chain(GOLDEN, word_hash[None])).tobytes())
        )
    assert model.scores(planted) == model.scores("Ask for Xq, Xq Yq on Zq, Zq.")


def test_the_svm_of_n_grams_equals_scikit_learns(monkeypatch):
    monkeypatch.setattr(terms, "_PASSES", 100)
    generator = np.random.default_rng(0)
    classes = generator.integers(3, size=90)
    matrix = generator.random((90, 12)) * (
        generator.random((90, 12)) < 0.2 + 0.2 * np.outer(classes, np.arange(12) % 2)
    )

    def block(rows):
        sparse = csr_matrix(matrix[rows], dtype=np.float32)
        places = np.zeros(0, np.int32), np.zeros(0, np.uint8)
        return terms.Block(
            ngrams.Bags(sparse.indptr.astype(np.int64), sparse.indices, sparse.data, *places), classes[rows]
        )

    stars = Targets.of_classes(["1", "2", "3"], are_ordered=True)
    svm = terms.learn(lambda: map(block, (slice(40), slice(40, 90))), 12, stars, 0, ThreadPoolExecutor(2))
    for step in (0, 1):
        yes, no = (matrix[classes > step] > 0).sum(axis=0), (matrix[classes <= step] > 0).sum(axis=0)
        rate = (yes.sum() + 1) / (yes.sum() + no.sum() + 2)
        ratios = np.log((yes + rate) / (no + 1 - rate) * (1 - rate) / rate)
        scaled = matrix * np.sqrt(abs(ratios))
        scaled /= np.sqrt((scaled**2).sum(axis=1).mean())
        expected = LinearSVC(C=0.5, tol=1e-8).fit(scaled, classes > step).decision_function(scaled)
        assert np.diff(svm.logits(block(slice(90)).bags))[:, step] == pytest.approx(expected, abs=1e-3)


def test_the_mixture_trusts_the_model_that_knows_and_is_calibrated():
    generator = np.random.default_rng(0)
    true_logits = generator.normal(0, 2, (4000, 3))
    classes = (true_logits + generator.gumbel(size=true_logits.shape)).argmax(axis=1)
    by_model = np.array([10 * true_logits + [5, 0, 0], generator.normal(size=true_logits.shape)])
    mixture = fit_mixture(by_model, np.ones(2), classes, CLASSES, is_held_out=True)
    assert mixture.scales == pytest.approx([0.1, 0], abs=0.05) and mixture.shares[0] > 0.95
    assert np.abs(softmax(mixture.logits(by_model), 1) - softmax(true_logits, 1)).mean() < 0.02


def test_sse_w_stores_the_mixture_that_it_measured(corpus, rows, tmp_path, monkeypatch):
    """Here with more buckets than are kept in memory, so that nothing is fitted again."""
    monkeypatch.setattr(dataset, "BUCKET_WORDS", 2000)
    measured = []

    def spy(by_model, *rest):
        mixture = fit_mixture(by_model, *rest)
        measured.extend(mixture.logits(by_model) @ [-1, 1])
        return mixture

    monkeypatch.setattr(fit, "fit_mixture", spy)
    model = bcmr.train(corpus, tmp_path / "model", method="sse-w")
    scores = model.scores(row["text"] for row in rows)
    assert len(measured) > 100 and np.abs(np.subtract.outer(measured, scores)).min(axis=1).max() < 2e-5
    text = "The room was dirty. The room was dirty. We will be back."
    explained, tokens = model.explain(text), tokenise(from_strings([text]), model.language)
    assert {item.kind for item in explained.evidence} == {"window", "term", "baseline"}
    of_words = [item for item in explained.evidence if item.kind != "baseline"]
    assert model.deciding_patterns(tokens, tokens.text_offsets, 3) == [evidence_line(of_words[:3])]
    assert sum(word.weight for word in explained.words) == pytest.approx(
        sum(item.weight for item in of_words), abs=1e-3
    )
    [baseline], [other] = (
        [item.weight for item in model.explain(each).evidence if item.kind == "baseline"] for each in (text, "Superb")
    )
    assert baseline == pytest.approx(other, abs=1e-3)
