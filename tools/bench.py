"""bcmr beside its peers, through every interface. Prints the table in docs/speed.md."""

import argparse
import csv
import functools
import os
import pickle
import shutil
import tempfile
from itertools import cycle, islice
from pathlib import Path

import pandas
import polars
import pyarrow as pa

import bcmr
from tools import peers
from tools.cluster import loopback_cluster
from tools.corpora import recombined, sentences_of
from tools.data import balanced_split, read_rows, write_rows
from tools.demo import demo_rows
from tools.timing import BCMR, PEER, Cost, call, in_turns, process

SENTENCE = "Minutes to downtown."
PARTS = ("train", "large", "formats", "lookup", "python", "files", "documents", "cold")


def row(work: str, ours: Cost, against: str = "", theirs: Cost | None = None) -> None:
    ratio = f"{theirs.seconds / ours.seconds:.2f}" if theirs else ""
    print(f"| {work} | {ours} | {against} | {theirs or ''} | {ratio} |", flush=True)


def megabytes(folder: Path) -> float:
    return bcmr.load(folder).generation.verify() / 1e6


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder, self.repeats = arguments, folder, arguments.repeats
        if arguments.data:
            self.corpora = {
                name: arguments.data / f"reviews/{name}.jsonl.zst" for name in ("hotels", "restaurants", "books")
            }
        else:
            rows = ({"text": row["text"], "stars": 1 + 4 * row["label"]} for row in demo_rows(arguments.demo))
            self.corpora = {"films": write_rows(folder / "films.jsonl.zst", rows)}
        self.name, self.corpus = next(iter(self.corpora.items()))
        self.rows = read_rows(self.corpus)
        self.model, self.fasttext = folder / f"{self.name}-model", folder / f"{self.name}.bin"

    def training(self, corpus: Path, *options: object, model: str = "scratch", **measuring):
        return process(*BCMR, "train", corpus, "-o", self.folder / f"{model}-model", *options, **measuring)

    def beside_fasttext(self, name: str, corpus: Path, rows, repeats: int, **more) -> dict[str, Cost]:
        peers.write_fasttext_corpus(prepared := self.folder / "prepared.txt", rows)
        theirs = process(*PEER, "train_fasttext", prepared, self.folder / f"{name}.bin")
        costs = in_turns(repeats, ours=self.training(corpus, model=name), theirs=theirs, **more)
        row(f"train, {name}", costs["ours"], "fastText, prepared text", costs["theirs"])
        return costs

    def warm_up(self) -> None:
        self.training(self.corpus, model=self.name)()
        peers.write_fasttext_corpus(self.folder / "prepared.txt", self.rows)
        peers.train_fasttext(self.folder / "prepared.txt", self.fasttext)

    @functools.cached_property
    def sentences(self) -> list[str]:
        """From a corpus other than the model's, where there is one."""
        rows = read_rows(list(self.corpora.values())[1]) if len(self.corpora) > 1 else self.rows
        sentences = (" ".join(sentence.split()) for row in rows for sentence in sentences_of(row["text"]))
        return list(islice(cycle(filter(None, sentences)), 1_000_000))

    def train(self) -> None:
        for name, corpus in self.corpora.items():
            self.beside_fasttext(name, corpus, read_rows(corpus), self.repeats)
        ours, theirs = megabytes(self.model), self.fasttext.stat().st_size / 1e6
        print(f"| model size, {self.name} | {ours:.1f} MB | fastText | {theirs:.1f} MB | {theirs / ours:.2f} |")

    def large(self) -> None:
        count = self.arguments.large
        corpus = write_rows(self.folder / "large.jsonl.zst", recombined(self.rows, count))
        with loopback_cluster(self.folder) as cluster:
            options = ("--scheduler", cluster.address, "--shards", self.folder / "shards")
            workers = [worker.pid for worker in cluster.processes]

            def on_cluster(corpus: Path = corpus) -> Cost:
                shutil.rmtree(self.folder / "shards", ignore_errors=True)
                return self.training(corpus, *options, others=workers)()

            on_cluster(self.corpus)  # so that the workers have loaded their kernels, as standing ones have
            more = {
                "one": self.training(corpus, "--workers", 1),
                "two": self.training(corpus, "--workers", 2),
                "cluster": on_cluster,
            }
            if os.cpu_count() == 2:
                del more["two"]
            costs = self.beside_fasttext(
                f"{count:,} reviews", corpus, recombined(self.rows, count), self.arguments.large_repeats, **more
            )
        two = costs.get("two", costs["ours"])
        row(f"train, {count:,} reviews, two workers", two, "one worker", costs["one"])
        row(f"train, {count:,} reviews, two-worker cluster", costs["cluster"], "local", two)

    def formats(self) -> None:
        frame = pandas.DataFrame(self.rows[:50_000])
        writers = {
            "jsonl": functools.partial(frame.to_json, orient="records", lines=True),
            "json": functools.partial(frame.to_json, orient="records"),
            "csv": functools.partial(frame.to_csv, index=False),
            "csv.gz": functools.partial(frame.to_csv, index=False, compression={"method": "gzip", "compresslevel": 1}),
            "parquet": frame.to_parquet,
            "xlsx": functools.partial(frame.replace(r"[\x00-\x1f]|^=", " ", regex=True).to_excel, index=False),
        }
        for form, write in writers.items():
            write(self.folder / f"rows.{form}")
        peers.write_fasttext_corpus(prepared := self.folder / "prepared.txt", self.rows[:50_000])
        jobs = {f"{form} file": self.training(self.folder / f"rows.{form}") for form in writers}
        jobs["pandas frame, in process"] = call(lambda: bcmr.train(frame, self.folder / "scratch-model"))
        costs = in_turns(self.repeats, theirs=process(*PEER, "train_fasttext", prepared), **jobs)
        for name in jobs:
            row(f"train, {len(frame):,} reviews, {name}", costs[name], "fastText, prepared text", costs["theirs"])

    def lookup(self) -> None:
        models = [
            folder
            for folder in (self.model, self.folder / f"{self.arguments.large:,} reviews-model")
            if folder.exists()
        ]
        jobs = {f"{megabytes(model):.0f} MB model": process(*BCMR, "lookup", "-m", model, SENTENCE) for model in models}
        costs = in_turns(5 * self.repeats, theirs=process(*PEER, "fasttext_lookup", self.fasttext, SENTENCE), **jobs)
        for name in jobs:
            row(f"`lookup`, one sentence, {name}", costs[name], f"fastText, {self.name} model", costs["theirs"])
        (lines := self.folder / "lines.txt").write_text("\n".join(self.sentences[:20_000]), "utf-8")
        records = write_rows(self.folder / "lines.jsonl", ({"text": text} for text in self.sentences[:20_000]))
        costs = in_turns(
            self.repeats,
            lookup=process(*BCMR, "lookup", "--json", "-m", self.model, stdin=lines),
            predict=process(*BCMR, "predict", "-", "-m", self.model, stdin=records),
            theirs=process(*PEER, "fasttext_lookup", self.fasttext, stdin=lines),
        )
        row("`lookup --json`, 20,000 lines, all evidence", costs["lookup"], "fastText, no evidence", costs["theirs"])
        row("`predict -`, 20,000 lines", costs["predict"], "fastText", costs["theirs"])

    def python(self) -> None:
        import fasttext

        model, peer, vader = bcmr.load(self.model), fasttext.load_model(str(self.fasttext)), peers.vader()
        prepared, few = list(map(peers.prepared, self.sentences)), self.sentences[:10_000]
        model.predict(few)
        columns = {
            "list": self.sentences,
            "pandas": pandas.Series(self.sentences),
            "Polars": polars.Series(self.sentences),
            "Arrow": pa.array(self.sentences),
        }
        jobs = {name: call(functools.partial(model.predict, column)) for name, column in columns.items()}
        costs = in_turns(self.repeats, theirs=call(lambda: peer.predict(prepared)), **jobs)
        for name in jobs:
            row(f"`model.predict`, 1M sentences, {name}", costs[name], "fastText, prepared text", costs["theirs"])
        loops = {
            "predict": lambda text: model.predict([text]),
            "explain": model.explain,
            "vader": lambda text: vader([text]),
        }
        costs = in_turns(
            self.repeats,
            **{name: call(lambda each=each: list(map(each, few)), len(few)) for name, each in loops.items()},
        )
        for name in ("predict", "explain"):
            row(f"`model.{name}`, one sentence in a loop", costs[name], "VADER", costs["vader"])

    def files(self) -> None:
        model, out = ("-m", self.model), self.folder / "out.csv"
        for count in (1000, 1_000_000):
            with open(table := self.folder / "sentences.csv", "w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([("id", "text"), *enumerate(self.sentences[:count])])
            costs = in_turns(
                self.repeats,
                ours=process(*BCMR, "predict", *model, table, "-o", out),
                theirs=process(*PEER, "fasttext_predict", self.fasttext, table, out),
            )
            row(f"`predict`, {count:,} rows, CSV to CSV", costs["ours"], "fastText script", costs["theirs"])
        dated = (
            {**row, "hotel": f"hotel {number % 30}", "date": f"{2020 + number % 4}-{number % 11 + 1:02}-15"}
            for number, row in enumerate(self.rows)
        )
        reviews = write_rows(self.folder / "dated.jsonl", dated)
        costs = in_turns(
            self.repeats,
            predict=process(*BCMR, "predict", *model, reviews, "-o", self.folder / "out.jsonl"),
            report=process(
                *BCMR,
                "report",
                *model,
                reviews,
                "--by",
                "hotel",
                "--date-column",
                "date",
                "-o",
                self.folder / "report.html",
            ),
            evaluate=process(*BCMR, "evaluate", *model, reviews),
            examples=process(*BCMR, "examples", *model, "not * enough", reviews),
            patterns=process(*BCMR, "patterns", *model),
            curve=process(*BCMR, "curve", self.corpus, "-o", self.folder / "curve.png"),
            train=self.training(self.corpus),
        )
        for name in ("report", "evaluate", "examples"):
            row(f"`{name}`, {self.name}", costs[name], "`predict`", costs["predict"])
        row("`patterns`", costs["patterns"])
        row(f"`curve`, {self.name}", costs["curve"], "`train`", costs["train"])

    def documents(self) -> None:
        data = self.arguments.data
        training, test = balanced_split(data, self.name, 2) if data else (self.rows[::2], self.rows[1::2])
        corpus, texts = write_rows(self.folder / "split.jsonl", training), [row["text"] for row in test]
        self.training(write_rows(self.folder / "few.jsonl", self.rows[::100]), "--method", "sse-w")()
        ours, theirs = (
            self.training(corpus, "--method", "sse-w", model="sse-w"),
            process(*PEER, "svm_from_file", corpus, self.folder / "svm.pickle"),
        )
        costs = in_turns(self.arguments.large_repeats, ours=ours, theirs=theirs)
        row(f"train SSE-W, {len(training):,} reviews", costs["ours"], "TF-IDF 3-grams, LinearSVC", costs["theirs"])
        model, svm = bcmr.load(self.folder / "sse-w-model"), pickle.loads((self.folder / "svm.pickle").read_bytes())
        costs = in_turns(self.repeats, ours=call(lambda: model.predict(texts)), theirs=call(lambda: svm.predict(texts)))
        row(
            f"SSE-W `model.predict`, {len(texts):,} reviews",
            costs["ours"],
            "TF-IDF 3-grams, LinearSVC",
            costs["theirs"],
        )

    def cold(self) -> None:
        """With no compiled kernels, as right after installing."""
        empty = ("env", f"BCMR_CACHE={self.folder / 'empty-cache'}")
        costs = in_turns(
            5,
            ours=process(*empty, *BCMR, "lookup", "-m", self.model, SENTENCE),
            theirs=process(*PEER, "fasttext_lookup", self.fasttext, SENTENCE),
        )
        row("`lookup`, one sentence, right after installing", costs["ours"], "fastText", costs["theirs"])
        train = process(*empty, *BCMR, "train", self.corpus, "-o", self.folder / "scratch-model")
        row(f"first `train`, {self.name}, with compilation", train(), "second `train`", train())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, help="the evaluation data")
    source.add_argument("--demo", type=Path, help="the folder of the demo wheel")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--large", type=int, default=1_000_000, help="reviews in the large corpus")
    parser.add_argument("--large-repeats", type=int, default=3, help="repeats of the jobs that take minutes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        bench.warm_up()
        print("| work | bcmr | against | its cost | times as fast |\n| --- | --- | --- | --- | --- |")
        for part in arguments.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
