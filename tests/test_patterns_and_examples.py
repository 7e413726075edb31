import csv
import json
import random

import pytest

from bcmr import BcmrError
from tests.test_exact_counts import as_file, listed, random_rows


def json_lines(text):
    return list(map(json.loads, text.splitlines()))


def test_the_list_has_no_near_copies(cli, model_path):
    entries = json_lines(cli("patterns", "-m", model_path, "--json", "-n", 8).out)
    assert [entry["label"] for entry in entries] == ["positive"] * 8 + ["negative"] * 8
    assert sum("dirty" in entry["pattern"] for entry in entries) <= 1
    assert all(entry["positive"] + entry["negative"] > 50 for entry in entries)


def test_filters_and_export(cli, model, model_path, tmp_path):
    def patterns(*filters):
        return [entry["pattern"] for entry in json_lines(cli("patterns", "-m", model_path, "--json", *filters).out)]

    assert len(patterns("--word", "Breakfast")) > 3 and all(
        "breakfast" in pattern for pattern in patterns("--word", "Breakfast")
    )
    assert patterns("--shape", "not * enough")[0] in ("not ~clean ~enough", "not * ~enough")
    assert patterns("--shape", "[never *]") and all(pattern[0] == "[" for pattern in patterns("--family", "sentence"))
    assert patterns("--min-count", 10**6) == patterns("--word", "zzz") == []
    cli("patterns", "-m", model_path, "-o", tmp_path / "all.csv")
    with open(tmp_path / "all.csv", encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == model.info()["patterns"]


@pytest.mark.parametrize("seed", range(2))
def test_totals_equal_the_index(seed, cli, train, tmp_path):
    rows, _ = random_rows(seed)
    rows += [(text.replace(". ", ", ", 1), stars) for text, stars in rows[:40]]
    path = as_file(tmp_path, rows)
    model = train(path)
    for family in ("phrase", "sentence"):
        for entry in random.Random(0).sample(listed(model, family), 25):
            found = json.loads(cli("examples", "-m", model.generation.folder, entry["pattern"], path, "--json").out)
            counts = {name: entry[name] for name in ("positive", "negative")}
            assert found["model"] == counts == {name: found[name] for name in counts}, entry
            assert found["examples"] and all(
                example["sentence"] in rows[example["row"] - 1][0] for example in found["examples"]
            )


def test_a_typed_pattern_needs_no_negation_marks(cli, model_path, corpus):
    shown = cli("examples", "-m", model_path, "Not clean", corpus, "-n", 1).out
    assert (
        shown.startswith("It was not clean enough.\n    rated ")
        and "reviews.jsonl, row" in shown
        and "not ~clean: " in shown
    )
    assert "0 in positive reviews, 0 in negative" in cli("examples", "-m", model_path, "zzz", corpus).out
    with pytest.raises(BcmrError, match="not a pattern"):
        cli("examples", "-m", model_path, "* *", corpus)
