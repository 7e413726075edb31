"""A real scheduler, real workers and an S3 server, all on loopback."""

import json
import os
import threading
import time

import dask.dataframe
import fsspec
import pandas
import pytest
from moto.server import ThreadedMotoServer

import bcmr
from bcmr import BcmrError
from bcmr.engine import cluster as clusters
from bcmr.runtime import jit, storage
from tests.conftest import digest, run
from tools.cluster import loopback_cluster
from tools.corpora import made_up_rows
from tools.data import write_rows


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    environment = {
        "AWS_ENDPOINT_URL": "http://127.0.0.1:{}".format(server.get_host_and_port()[1]),  # noqa: UP032
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        system = fsspec.filesystem("s3", use_listings_cache=False)
        system.mkdir("reviews")
        yield system
    server.stop()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3):
    with loopback_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


def test_a_cluster_gives_the_local_digest(cluster, corpus, model, train, tmp_path):
    done = run("train", corpus, "--scheduler", cluster.address, "--shards", "shards", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["digest"] == digest(model)
    assert digest(train(corpus, scheduler=cluster.scheduler_file, shards=tmp_path / "by-file")) == digest(model)
    assert digest(train(corpus, scheduler=cluster.client, shards=tmp_path / "by-client")) == digest(model)


def test_corpus_shards_and_model_on_s3(cluster, s3, corpus, model, tmp_path, monkeypatch):
    s3.put(str(corpus), "reviews/in/rows.jsonl")
    monkeypatch.setattr(jit, "cache_folder", lambda: tmp_path)
    options = {"scheduler": cluster.client, "shards": "s3://reviews/shards"}
    for _ in range(3):
        remote = bcmr.train("s3://reviews/in", "s3://reviews/model", **options)
    assert digest(remote) == digest(model) and remote.explain("Awful bed.") == model.explain("Awful bed.")
    assert len(s3.ls("reviews/model/generations")) == 2 and len(list(tmp_path.glob("models/*/*"))) == 2
    s3.pipe("reviews/in/rows.jsonl", corpus.read_bytes().replace(b"dirty", b"dusty"))
    assert digest(bcmr.train("s3://reviews/in/*.jsonl", "s3://reviews/model", **options)) != digest(model)
    assert len(s3.ls("reviews/shards/bcmr-work")) == 2


def test_a_mistyped_bucket_is_named_and_not_created(s3, corpus, tmp_path):
    for options in ({"output": "s3://reveiws/model"}, {"output": tmp_path / "model", "shards": "s3://reveiws/work"}):
        with pytest.raises(BcmrError, match="no bucket for s3://reveiws"):
            bcmr.train(corpus, options.pop("output"), **options)
    with pytest.raises(FileNotFoundError), storage.write_atomically("s3://reveiws/labels.csv") as file:
        file.write(b"label")
    assert s3.ls("") == ["reviews"]


def test_empty_objects_folder_markers_and_brackets_on_s3(s3, corpus, model, tmp_path, monkeypatch):
    monkeypatch.setenv("BCMR_CACHE", str(tmp_path))
    s3.pipe_file("reviews/odd/rows.jsonl", corpus.read_bytes())
    s3.pipe_file("reviews/odd/empty.jsonl", b"")
    s3.call_s3("put_object", Bucket="reviews", Key="model[1]/", Body=b"")
    assert digest(bcmr.train("s3://reviews/odd", "s3://reviews/model[1]")) == digest(model)
    s3.pipe_file("reviews/model1/generations/other", b"kept")
    storage.remove("s3://reviews/model[1]/generations")
    assert "generations" not in storage.names_in("s3://reviews/model[1]")
    assert s3.cat_file("reviews/model1/generations/other") == b"kept"


def test_a_worker_that_does_not_fit_is_named(cluster, corpus, train, tmp_path, monkeypatch):
    options = {"scheduler": cluster.client, "shards": tmp_path / "shards"}
    fsspec.filesystem("memory").pipe("/only-here.jsonl", corpus.read_bytes())
    with pytest.raises(BcmrError, match=r"Worker tcp://127.0.0.1:\d+ cannot read the corpus"):
        train("memory://only-here.jsonl", **options)
    with pytest.raises(BcmrError, match=r"Worker tcp://127.0.0.1:\d+ cannot share the shard folder"):
        train(corpus, scheduler=cluster.client, shards="memory://shards")
    monkeypatch.setattr(clusters, "code_version", lambda: "other")
    with pytest.raises(BcmrError, match=r"Worker tcp://127.0.0.1:\d+ runs another version"):
        train(corpus, **options)


def test_an_error_on_a_worker_reaches_the_user(cluster, corpus, train, tmp_path):
    (tmp_path / "open.csv").write_text("text,stars\n" + "Fine,5\n" * 700_000 + '"Never closed,1\n')
    with pytest.raises(BcmrError, match="row 700002: a quote"):
        train(tmp_path / "open.csv", scheduler=cluster.client, shards=tmp_path / "shards")


def test_dask_frames_train_and_are_labelled_on_workers(cluster, rows, model, train, tmp_path):
    frame = dask.dataframe.from_pandas(pandas.DataFrame(rows), 3)
    assert digest(train(frame, scheduler=cluster.client, shards=tmp_path / "shards")) == digest(model)
    labelled = frame.map_partitions(lambda part: part.assign(label=model.predict(part.text)))
    assert cluster.client.compute(labelled).result().label.tolist() == model.predict(row["text"] for row in rows)


def test_a_worker_killed_mid_run(cluster, train, tmp_path):
    path, shards = write_rows(tmp_path / "large.jsonl", made_up_rows(150_000)), tmp_path / "shards"
    was_running = []

    def kill():
        deadline = time.monotonic() + 60
        while not any(shards.rglob(".partition-*")) and time.monotonic() < deadline:
            time.sleep(0.002)
        cluster.processes[-1].kill()
        was_running.append(not any(shards.rglob("merge_phrases-*")))

    killer = threading.Thread(target=kill)
    killer.start()
    survived = train(path, scheduler=cluster.client, shards=shards)
    killer.join()
    assert was_running == [True] and len(cluster.client.nthreads()) == 1
    assert digest(survived) == digest(train(path))


def test_a_run_whose_workers_all_die_says_so_and_stops(cluster, notes, monkeypatch):
    """Last, since it leaves the cluster without workers."""
    monkeypatch.setattr(clusters, "_REVIVAL_SECONDS", 0.2)
    monkeypatch.setattr(clusters, "_CHECK_SECONDS", 0.1)
    runner = clusters.ClusterRunner(cluster.client, notes)
    for worker in cluster.processes[1:]:
        worker.kill()
    with pytest.raises(BcmrError, match=r"has no workers. Finished work is kept"):
        runner.map("Waiting", time.sleep, [(60,)])
    assert "Every worker has gone. Waiting 0.2 seconds" in notes
