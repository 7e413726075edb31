import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe
import numpy as np
import pandas
import polars
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bcmr
from tests.conftest import digest, pairs

CORPORA = {
    "pandas": lambda rows: pandas.DataFrame(rows).assign(extra=[[1]] * len(rows)),
    "polars": polars.DataFrame,
    "lazy polars": polars.LazyFrame,
    "dask": lambda rows: dask.dataframe.from_pandas(pandas.DataFrame(rows), 3),
    "arrow": pa.Table.from_pylist,
    "generator": lambda rows: iter(pairs(rows)),
}
COLUMNS = [list, tuple, iter, pandas.Series, lambda texts: pandas.Series(texts, dtype=object), polars.Series, pa.array]
COLUMNS += [
    lambda texts: pa.chunked_array([texts[:1], texts[1:]], pa.string()),
    lambda texts: pandas.Series(texts, dtype="category"),
]


@pytest.mark.parametrize("kind", CORPORA)
def test_every_kind_of_corpus_gives_one_digest(kind, rows, model, tmp_path):
    assert digest(bcmr.train(CORPORA[kind](rows), tmp_path / "model")) == digest(model)


@pytest.mark.parametrize("column", COLUMNS)
def test_every_kind_of_column_is_labelled(column, model):
    assert model.predict(column(["The bed was awful.", None, "", "Superb pool."])) == [
        "negative",
        "",
        "neutral",
        "positive",
    ]


def test_wrong_arguments_are_named(model, tmp_path):
    assert model.predict([]) == [] and model.predict("Superb pool.") == ["positive"]
    for texts in ([5], pandas.DataFrame({"text": ["a"]}), 7):
        with pytest.raises(bcmr.BcmrError, match="Expected"):
            model.predict(texts)
    for corpus in (7, [("text", 5, "more")], []):
        with pytest.raises(bcmr.BcmrError):
            bcmr.train(corpus, tmp_path / "model")


def test_many_texts_and_many_threads_agree_with_one_at_a_time(model, rows):
    texts = [row["text"] for row in rows]
    expected = [model.explain(text).score for text in texts]
    assert model.scores(texts * 12).tolist() == expected * 12
    assert model.predict([*texts * 12, None])[-1] == ""
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda text: model.scores([text])[0], texts)) == expected


def test_threads_that_start_before_anything_is_compiled(model, model_path, rows, tmp_path):
    texts = [row["text"] for row in rows[:400]]
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    code = (
        "import bcmr, json, sys; from concurrent.futures import ThreadPoolExecutor; sys.setswitchinterval(1e-5);"
        "model, texts = bcmr.load(sys.argv[1]), json.load(open(sys.argv[2]));"
        "print(list(ThreadPoolExecutor(8).map(lambda text: model.explain(text).score, texts)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, model_path, tmp_path / "texts.json"])
    assert json.loads(printed) == pytest.approx(model.scores(texts))


def test_an_explanation_renders_as_text_in_a_notebook(model):
    page = model.explain("Ünïcode <script>alert(1)</script> room was dirty")._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;" in page and ">dirty</mark>" in page


def test_the_corpus_overrules_the_word_list(train, model_alone):
    assert [item.kind for item in model_alone.explain("Horrific.").evidence] == ["word list"]
    slang = train(
        [(f"That trick {number} was {'sick' if number % 2 else 'tame'}.", 1 + 4 * (number % 2)) for number in range(80)]
    )
    explained = slang.explain("Sick.")
    assert explained.label == "positive" and "word list" not in [item.kind for item in explained.evidence]


def test_the_word_list_is_dropped_where_the_classes_are_not_sentiment(train):
    words = "good great happy love best nice win gain bad poor sad hate worst loss fail weak".split()
    words += "fine fun kind joy hope safe smart rich fear pain war risk ugly evil lazy rude".split()
    model = train([(word, position % 2) for position, word in enumerate(words) for _ in range(9)])
    assert not model.info()["uses_word_list"] and model.explain("Horrific.").evidence == []


def test_what_follows_but_counts_most(model):
    assert model.predict(
        ["The bed was awful but the pool was superb", "The pool was superb but the bed was awful"]
    ) == ["positive", "negative"]


@pytest.mark.parametrize(("method", "names"), [("count", (0, 1)), ("count", ("no", "good")), ("sse", ("x", "y"))])
def test_scikit_learn(method, names, rows):
    texts, classes = zip(
        *((row["text"], names[row["stars"] > 3]) for row in rows[:600] if row["stars"] != 3), strict=True
    )
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame[["text"]]), bcmr.Classifier(method))
    assert cross_val_score(pipeline, pandas.DataFrame({"text": texts}), np.array(classes), cv=2).min() > 0.85
    fitted = clone(bcmr.Classifier(method)).fit(texts, classes)
    pickled, expected = pickle.dumps(fitted), fitted.predict(texts).tolist()
    del fitted
    assert pickle.loads(pickled).predict(texts).tolist() == expected
