"""The peers, with the settings that the docs state. Also a program, so that a peer can be timed as a whole process."""

import csv
import re
import sys

_WORD = re.compile(r"\w+(?:'\w+)*|[!?]")


def prepared(text: str) -> str:
    return " ".join(_WORD.findall(text.lower()))


def write_fasttext_corpus(path, rows) -> None:
    with open(path, "w", encoding="utf-8") as file:
        for row in rows:
            if not 2 < row["stars"] < 4:
                print(
                    "__label__positive" if row["stars"] > 3 else "__label__negative", prepared(row["text"]), file=file
                )


def train_fasttext(corpus, output=None):
    import fasttext

    model = fasttext.train_supervised(str(corpus), wordNgrams=2, dim=10, lr=0.5, epoch=5, thread=2, verbose=0)
    if output:
        model.save_model(str(output))
    return model


def fasttext_scores(model, texts: list[str]) -> list[float]:
    labels, chances = model.predict(list(map(prepared, texts)))
    return [
        (chance[0] - 0.5) * (1 if label[0] == "__label__positive" else -1)
        for label, chance in zip(labels, chances, strict=True)
    ]


def fasttext_lookup(model_path, *texts) -> None:
    import fasttext

    model = fasttext.load_model(model_path)
    for text in texts or sys.stdin:
        print(model.predict([prepared(text)]))


def fasttext_predict(model_path, source, target) -> None:
    """The job of `bcmr predict`: a CSV or JSON lines file in, the same with a label and a score out."""
    import json
    from itertools import islice

    import fasttext

    model, is_csv = fasttext.load_model(model_path), source.endswith(".csv")
    with open(source, newline="", encoding="utf-8") as old, open(target, "w", newline="", encoding="utf-8") as new:
        reader, writer, column = csv.reader(old) if is_csv else map(json.loads, old), csv.writer(new), "text"
        if is_csv:
            header = next(reader)
            column = header.index("text")
            writer.writerow([*header, "sentiment", "sentiment_score"])
        while rows := list(islice(reader, 10_000)):
            answers = zip(rows, *model.predict([prepared(row[column]) for row in rows]), strict=True)
            if is_csv:
                writer.writerows([*row, label[0][9:], chance[0]] for row, label, chance in answers)
                continue
            for row, label, chance in answers:
                new.write(json.dumps(row | {"sentiment": label[0][9:], "sentiment_score": float(chance[0])}) + "\n")


def prepare_for_vowpal(corpus, output) -> None:
    """From JSON lines to Vowpal Wabbit's own format, with Polars, the quickest way that we know."""
    import polars

    stars = polars.col("stars")
    words = polars.col("text").str.to_lowercase().str.replace_all(r"[^\w'!?]+", " ")
    lines = polars.when(stars > 3).then(polars.lit("1 | ")).otherwise(polars.lit("-1 | ")) + words
    rows = polars.scan_ndjson(corpus, schema={"text": polars.String, "stars": polars.Float64})
    rows.filter((stars <= 2) | (stars >= 4)).select(lines).sink_csv(output, include_header=False, quote_style="never")


def train_vowpal(corpus, output) -> None:
    from vowpalwabbit import Workspace

    options = "--ngram 2 -b 22 --loss_function logistic --quiet".split()
    Workspace(arg_list=[*options, "--data", str(corpus), "--final_regressor", str(output)]).finish()


def vowpal_from_file(corpus, scratch, output) -> None:
    prepare_for_vowpal(corpus, scratch)
    train_vowpal(scratch, output)


def vowpal_scorer(model_path):
    from vowpalwabbit import Workspace

    model = Workspace(arg_list=["--initial_regressor", str(model_path), "--testonly", "--quiet"])
    return lambda texts: [model.predict("| " + re.sub(r"[^\w'!?]+", " ", text.lower())) for text in texts]


def train_svm(texts: list[str], classes: list, longest: int = 2):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    vectoriser = TfidfVectorizer(ngram_range=(1, longest), min_df=3, sublinear_tf=True)
    return make_pipeline(vectoriser, LinearSVC(C=0.5, class_weight="balanced")).fit(texts, classes)


def svm_from_file(corpus, output) -> None:
    """3-grams, as in the slides."""
    import json
    import pickle

    with open(corpus, encoding="utf-8") as file, open(output, "wb") as saved:
        rows = list(map(json.loads, file))
        pickle.dump(train_svm([row["text"] for row in rows], [row["stars"] > 3 for row in rows], 3), saved)


def vader():
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    analyser = SentimentIntensityAnalyzer()
    return lambda texts: [analyser.polarity_scores(text)["compound"] for text in texts]


def distilbert():
    """Needs `pip install torch transformers`."""
    from transformers import pipeline

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    classify = pipeline(
        "text-classification", name, top_k=None, function_to_apply="none", truncation=True, batch_size=16
    )

    def scores(texts: list[str]) -> list[float]:
        ordered = sorted(set(texts), key=len)  # less padding
        margins = (
            sum(item["score"] * (1 if item["label"] == "POSITIVE" else -1) for item in items)
            for items in classify(ordered)
        )
        return list(map(dict(zip(ordered, margins, strict=True)).__getitem__, texts))

    return scores


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
