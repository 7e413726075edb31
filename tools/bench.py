"""bcmr beside its peers, through every interface. Prints the table in docs/speed.md."""

import argparse
import csv
import functools
import pickle
import shutil
import tempfile
from itertools import cycle, islice
from pathlib import Path

import pandas
import polars

import bcmr
from bcmr.loading import built_in
from bcmr.loading.models import export
from tools import bench_serve, peers
from tools.cluster import loopback_cluster
from tools.corpora import sentences_of
from tools.data import balanced_split, read_rows, write_rows
from tools.demo import demo_rows
from tools.timing import BCMR, PEER, Cost, call, in_turns, peak_folder_bytes, process

SENTENCE = "Minutes to downtown."
PARTS = ("train", "scaling", "formats", "lookup", "python", "files", "commands", "documents", "serve", "cold")


def row(work: str, ours: Cost, against: str = "", theirs: Cost | None = None) -> None:
    ratio = f"{theirs.seconds / ours.seconds:.2f}" if theirs else ""
    print(f"| {work} | {ours} | {against} | {theirs or ''} | {ratio} |", flush=True)


def size_row(work: str, ours: float, against: str, theirs: float) -> None:
    print(f"| {work} | {ours / 1e6:,.0f} MB | {against} | {theirs / 1e6:,.0f} MB | {theirs / ours:.2f} |", flush=True)


class Bench:
    """The large corpus is every real review together, and its model does the labelling."""

    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.data, self.folder, self.repeats = arguments.data, folder, arguments.repeats
        if self.data:
            corpora = {path.name.partition(".")[0]: read_rows(path) for path in sorted(self.data.glob("reviews/*.zst"))}
            self.name, small = "hotels", corpora["books"]
        else:
            films = [{"text": row["text"], "stars": 1 + 4 * row["label"]} for row in demo_rows(arguments.demo)]
            corpora, self.name, small = {"films": films}, "films", films[:2000]
        self.rows, everything = corpora[self.name], [row for rows in corpora.values() for row in rows]
        self.small, self.small_name = write_rows(folder / "small.jsonl", small), f"{len(small):,} reviews"
        self.large = write_rows(folder / "all.jsonl", everything)
        self.large_name = f"{len(everything):,} reviews"
        peers.write_fasttext_corpus(folder / "small.txt", small)
        peers.write_fasttext_corpus(folder / "all.txt", everything)
        texts = (row["text"] for row in everything[:: max(len(everything) // 120_000, 1)])
        sentences = (" ".join(sentence.split()) for text in texts for sentence in sentences_of(text))
        self.sentences = list(islice(cycle(filter(None, sentences)), 1_000_000))
        self.model, self.fasttext = folder / "large-model", folder / "large.bin"
        self.training(self.large, model="large")()
        process(*PEER, "train_fasttext", folder / "all.txt", self.fasttext)()

    def training(self, corpus: Path, *options: object, model: str = "scratch", **measuring):
        return process(*BCMR, "train", corpus, "-o", self.folder / f"{model}-model", *options, **measuring)

    def train(self) -> None:
        prepared, vowpal = self.folder / "vowpal.txt", self.folder / "vowpal.model"
        costs = in_turns(
            self.repeats,
            ours=self.training(self.large),
            fasttext=process(*PEER, "train_fasttext", self.folder / "all.txt"),
            raw=process(*PEER, "vowpal_from_file", self.large, prepared, vowpal),
            vowpal=process(*PEER, "train_vowpal", prepared, vowpal),
            small=self.training(self.small),
            small_fasttext=process(*PEER, "train_fasttext", self.folder / "small.txt"),
        )
        work = f"train, {self.large_name}"
        row(work, costs["ours"], "fastText, prepared text", costs["fasttext"])
        row(work, costs["ours"], "Vowpal Wabbit, with Polars preparing", costs["raw"])
        row(work, costs["ours"], "Vowpal Wabbit, prepared text", costs["vowpal"])
        row(f"train, {self.small_name}", costs["small"], "fastText, prepared text", costs["small_fasttext"])
        (scratch := self.folder / "temporary").mkdir()
        job = process("env", f"TMPDIR={scratch}", *BCMR, "train", self.large, "-o", self.folder / "scratch-model")
        size_row("scratch disk, at its peak", peak_folder_bytes(scratch, job), "the input", self.large.stat().st_size)
        model = bcmr.load(self.model)
        size, patterns = model.generation.verify(), len(model.generation.columns["phrase_keys"])
        patterns += model.info()["sentence_patterns"]
        size_row(f"model, {size / patterns:.0f} bytes a pattern", size, "fastText", self.fasttext.stat().st_size)

    def scaling(self) -> None:
        with loopback_cluster(self.folder) as cluster:
            options = ("--scheduler", cluster.address, "--shards", self.folder / "shards")

            def on_cluster(corpus: Path = self.large) -> Cost:
                shutil.rmtree(self.folder / "shards", ignore_errors=True)
                return self.training(corpus, *options, others=[worker.pid for worker in cluster.processes])()

            on_cluster(self.small)  # so that the workers have loaded their kernels, as standing ones have
            costs = in_turns(
                self.repeats,
                one=self.training(self.large, "--workers", 1),
                two=self.training(self.large, "--workers", 2),
                processes=self.training(self.large, "--workers", 2, "--processes"),
                cluster=on_cluster,
            )
        row("train, two threads", costs["two"], "one", costs["one"])
        row("train, two processes", Cost(costs["processes"].seconds), "two threads", costs["two"])
        row("train, two-worker cluster", costs["cluster"], "two threads", costs["two"])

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
        export(bcmr.load(self.model), exported := self.folder / "large.bcmr")
        models = {"built-in model": built_in.PATH, "large model": self.model, "large model, exported": exported}
        jobs = {name: process(*BCMR, "lookup", "-m", model, SENTENCE) for name, model in models.items()}
        costs = in_turns(5 * self.repeats, theirs=process(*PEER, "fasttext_lookup", self.fasttext, SENTENCE), **jobs)
        for name in jobs:
            row(f"`lookup`, one sentence, {name}", costs[name], "fastText", costs["theirs"])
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
        cases = {
            "list": (model, self.sentences),
            "list, built-in model": (built_in.built_in_model(), self.sentences),
            "pandas": (model, pandas.Series(self.sentences)),
            "Polars": (model, polars.Series(self.sentences)),
        }
        built_in.built_in_model().predict(few)
        jobs = {name: call(functools.partial(each.predict, column)) for name, (each, column) in cases.items()}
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
        for count, form in ((1000, "csv"), (1_000_000, "csv"), (1_000_000, "jsonl")):
            table, out = self.folder / f"sentences.{form}", self.folder / f"out.{form}"
            rows = list(enumerate(self.sentences[:count]))
            if form == "csv":
                with open(table, "w", newline="", encoding="utf-8") as file:
                    csv.writer(file).writerows([("id", "text"), *rows])
            else:
                write_rows(table, ({"id": number, "text": text} for number, text in rows))
            ours = process(*BCMR, "predict", "-m", self.model, table, "-o", out)
            costs = in_turns(
                self.repeats, ours=ours, theirs=process(*PEER, "fasttext_predict", self.fasttext, table, out)
            )
            row(f"`predict`, {count:,} rows, {form} to {form}", costs["ours"], "fastText script", costs["theirs"])

    def commands(self) -> None:
        dated = (
            {**row, "hotel": f"hotel {number % 30}", "date": f"{2020 + number % 4}-{number % 11 + 1:02}-15"}
            for number, row in enumerate(self.rows)
        )
        reviews, model = write_rows(self.folder / "dated.jsonl", dated), ("-m", self.model)
        out, questions = ("-o", self.folder / "out.jsonl"), ("--by", "hotel", "--date-column", "date")
        jobs = {
            "report": process(*BCMR, "report", *model, reviews, *questions, "-o", self.folder / "report.html"),
            "predict --probabilities": process(*BCMR, "predict", *model, reviews, *out, "--probabilities"),
            "evaluate": process(*BCMR, "evaluate", *model, reviews),
            "compare": process(*BCMR, "compare", built_in.PATH, self.model, reviews),
        }
        costs = in_turns(self.repeats, predict=process(*BCMR, "predict", *model, reviews, *out), **jobs)
        for name in jobs:
            row(f"`{name}`, {len(self.rows):,} reviews", costs[name], "`predict`", costs["predict"])
        corrections = write_rows(
            self.folder / "taught.jsonl", ({"text": text, "label": "neutral"} for text in self.sentences[:20])
        )
        taught = shutil.copytree(self.model, self.folder / "taught-model")
        jobs = {
            "`predict --subjects`, " + self.small_name: process(
                *BCMR, "predict", *model, self.small, *out, "--subjects"
            ),
            "`teach`, 20 sentences": process(*BCMR, "teach", "-m", taught, corrections),
            "`export`": process(*BCMR, "export", *model, "-o", self.folder / "large.bcmr"),
        }
        for name, cost in in_turns(self.repeats, **jobs).items():
            row(name, cost)

    def serve(self) -> None:
        costs, megabytes = bench_serve.measure(self.model, self.fasttext, self.sentences, self.repeats)
        for work, cost in costs.items():
            row(work, cost["ours"], "the same server with fastText", cost["theirs"])
        print(f"| serve, memory over 100,000 requests | {megabytes[0]:.0f} to {megabytes[-1]:.0f} MB | | | |")

    def documents(self) -> None:
        data = self.data
        training, test = balanced_split(data, self.name, 2) if data else (self.rows[::2], self.rows[1::2])
        corpus, texts = write_rows(self.folder / "split.jsonl", training), [row["text"] for row in test]
        self.training(write_rows(self.folder / "few.jsonl", self.rows[::100]), "--method", "sse-w")()
        ours, theirs = (
            self.training(corpus, "--method", "sse-w", model="sse-w"),
            process(*PEER, "svm_from_file", corpus, self.folder / "svm.pickle"),
        )
        costs = in_turns(min(self.repeats, 2), ours=ours, theirs=theirs)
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
            ours=process(*empty, *BCMR, "lookup", "-m", built_in.PATH, SENTENCE),
            theirs=process(*PEER, "fasttext_lookup", self.fasttext, SENTENCE),
        )
        row("`lookup`, one sentence, right after installing", costs["ours"], "fastText", costs["theirs"])
        train = process(*empty, *BCMR, "train", self.small, "-o", self.folder / "scratch-model")
        row(f"first `train`, {self.small_name}, with compilation", train(), "second `train`", train())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, help="the evaluation data")
    source.add_argument("--demo", type=Path, help="the folder of the demo wheel")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        print("| work | bcmr | against | its cost | times as fast |\n| --- | --- | --- | --- | --- |")
        for part in arguments.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
