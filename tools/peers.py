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
    """The job of `bcmr predict`: a CSV file in, the same with a label and a score out."""
    from itertools import islice

    import fasttext

    model = fasttext.load_model(model_path)
    with open(source, newline="", encoding="utf-8") as old, open(target, "w", newline="", encoding="utf-8") as new:
        reader, writer = csv.reader(old), csv.writer(new)
        header = next(reader)
        column = header.index("text")
        writer.writerow([*header, "sentiment", "sentiment_score"])
        while rows := list(islice(reader, 10_000)):
            labels, chances = model.predict([prepared(row[column]) for row in rows])
            writer.writerows(
                [*row, label[0][9:], chance[0]] for row, label, chance in zip(rows, labels, chances, strict=True)
            )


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


def lexicon_count(folder):
    signs = {}
    for name, sign in (("positive", 1), ("negative", -1)):
        signs |= dict.fromkeys((folder / f"opinion-lexicon-{name}.txt").read_text("latin-1").split(), sign)
    return lambda texts: [sum(signs.get(word, 0) for word in re.findall(r"[\w'-]+", text.lower())) for text in texts]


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
