import json
import random
import shutil

import pytest
from sklearn import metrics

import bcmr
from bcmr.evaluation import curve
from tests.conftest import digest, pairs, run
from tools.corpora import COMPLAINTS, PRAISE, SUBJECTS, made_up_rows
from tools.data import write_rows


def labelled_sentences(count=240):
    generator = random.Random(0)
    words = {
        "positive": [*PRAISE, "there"],
        "negative": [*COMPLAINTS, "lovely"],
        "neutral": ["upstairs", "open", "dirty"],
    }
    labels = generator.choices(list(words), k=count)
    return [
        {"text": f"The {generator.choice(SUBJECTS)} was {generator.choice(words[label])}.", "label": label}
        for label in labels
    ]


def test_three_classes_match_scikit_learn(cli, model, model_path, tmp_path, tiny_buffers):
    rows = [*labelled_sentences(), {"text": "?!", "label": "neutral"}]
    (tmp_path / "lexicon.txt").write_text("; a comment on upstairs\nDirty\nlovely\n")
    arguments = (
        "evaluate",
        "-m",
        model_path,
        write_rows(tmp_path / "in.jsonl", rows),
        "--lexicon",
        tmp_path / "lexicon.txt",
    )
    result = json.loads(cli(*arguments, "--json").out)
    truth, answers = [row["label"] for row in rows], model.predict(row["text"] for row in rows)
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(truth, answers))
    assert result["macro_f1"] == pytest.approx(metrics.f1_score(truth, answers, average="macro"))
    for name, scores in metrics.classification_report(truth, answers, output_dict=True).items():
        if name in model.classes:
            assert list(result["classes"][name].values()) == pytest.approx(list(scores.values()))
    assert [list(row.values()) for row in result["confusion"].values()] == metrics.confusion_matrix(
        truth, answers
    ).tolist()
    low, high = result["intervals"]["accuracy"]
    assert high - low == pytest.approx(
        3.92 * (result["accuracy"] * (1 - result["accuracy"]) / len(rows)) ** 0.5, rel=0.15
    )
    assert result["majority_baseline"]["accuracy"] == max(map(truth.count, truth)) / len(rows)
    assert result["hard"]["rows"] == sum("dirty" not in row["text"] and "lovely" not in row["text"] for row in rows)
    assert sum(band["rows"] for band in result["by_length"]) == len(rows) and result["coverage"] < 1
    wrong = [
        abs(model.explain(row["text"]).score)
        for row, answer in zip(rows, answers, strict=True)
        if answer != row["label"]
    ]
    assert [abs(mistake["score"]) for mistake in result["mistakes"]] == sorted(wrong, reverse=True)[:5]
    assert "Worst mistakes" in cli(*arguments).out


def test_stars_are_scored_by_sign_and_zero_is_wrong(model_path, tmp_path):
    rows = [("Superb.", 5), ("Awful.", 1), ("Awful.", 2), ("zzz", 4), ("Awful.", 3)]
    path = write_rows(tmp_path / "in.jsonl", ({"text": text, "stars": stars} for text, stars in rows))
    result = json.loads(run("evaluate", "-m", model_path, path, "--json", "--min-accuracy", 0.75).stdout)
    assert (result["rows"], result["accuracy"], result["balanced_error"]) == (4, 0.75, 0.25)
    assert "below --min-accuracy" in run("evaluate", "-m", model_path, path, "--min-accuracy", 0.8, status=1).stderr


def test_calibration_is_stored_apart_and_ends_with_a_retrain(cli, model, model_path, corpus, rows, tmp_path):
    folder = shutil.copytree(model_path, tmp_path / "model")
    # People for whom one adjective is not yet an opinion.
    strict = [
        {"text": f"The {subject} was {word}. " * repeats, "label": label if repeats > 1 else "neutral"}
        for label, words in (("positive", PRAISE), ("negative", COMPLAINTS))
        for word in words
        for subject in SUBJECTS
        for repeats in (1, 6)
    ]
    result = json.loads(cli("calibrate", "-m", folder, write_rows(tmp_path / "in.jsonl", strict), "--json").out)
    calibrated = bcmr.load(folder)
    assert result["gain"] > 0.2 and list(calibrated.band) == result["band"] and digest(calibrated) == digest(model)
    assert calibrated.predict([strict[0]["text"]]) == ["neutral"] != model.predict([strict[0]["text"]])
    with pytest.raises(bcmr.BcmrError, match="neutral"):
        cli("calibrate", "-m", folder, corpus)
    with pytest.warns(UserWarning, match="no longer applies"):
        assert not bcmr.train(pairs(rows[:200]), folder).info()["calibrated"]


@pytest.mark.parametrize("has_test", [True, False])
def test_the_curve(has_test, cli, corpus, model, model_path, tmp_path, monkeypatch):
    monkeypatch.setattr(curve, "FIRST_SIZE", 400)
    test = write_rows(tmp_path / "test.jsonl", made_up_rows(300, seed=1))
    arguments = ("curve", corpus, "-o", tmp_path / "curve.png", *(["--test", test] if has_test else []))
    result = json.loads(cli(*arguments, "--json").out)
    *samples, last = result["points"]
    assert [point["sentences"] for point in samples] == pytest.approx([400, 800, 1600, 3200], rel=0.25)
    assert [point["phrases_seen"] for point in samples] == sorted(point["phrases_seen"] for point in samples)
    assert all(point["phrases_indexed"] < point["phrases_seen"] for point in samples) and len(result["verdicts"]) == 2
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    if has_test:
        for vote in ("default", "paper"):
            assert (
                last[vote]["accuracy"]
                == json.loads(cli("evaluate", "-m", model_path, test, "--vote", vote, "--json").out)["accuracy"]
            )
    else:
        assert last["reviews"] + result["test_rows"] >= sum(model.info()["classes"].values()) > last["reviews"]
        assert "is an estimate" in cli(*arguments).out


def test_another_language_is_refused_and_another_script_left_out(cli, model_path, rows, tmp_path):
    french = [
        {"text": f"La chambre {number} était très sale et le personnel ne nous a pas aidés.", "stars": 1}
        for number in range(40)
    ]
    path = write_rows(tmp_path / "fr.jsonl", french)
    with pytest.raises(bcmr.BcmrError, match="French"):
        cli("evaluate", "-m", model_path, path)
    assert json.loads(cli("evaluate", "-m", model_path, path, "--language", "en", "--json").out)["rows"] == 40
    polar = [row for row in rows if row["stars"] != 3][:100]
    path = write_rows(tmp_path / "in.jsonl", [{"text": "Номер был грязный.", "stars": 1}, *polar])
    result = json.loads(cli("evaluate", "-m", model_path, path, "--json").out)
    assert (result["rows"], result["left_out"]["unknown_script"]) == (100, 1)
    assert "1 row in a script" in cli("evaluate", "-m", model_path, path).out
