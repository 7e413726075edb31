"""Draws docs/report.png from made-up reviews of six hotels: python -m tools.report_picture"""

import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tools.data import write_rows

PICTURE = "docs/report.png"
HOTELS = ["Harbour", "Garden", "Old Mill", "Station", "Lakeside", "Castle"]
# For each subject: the chance of a complaint, the stars that one costs, and words of blame and of praise.
SUBJECTS = {
    "room": (0.13, 1.3, "dirty,noisy,too small,not clean,cramped", "lovely,spacious,quiet,comfortable"),
    "breakfast": (0.1, 0.9, "cold,stale,overpriced,not fresh,bland", "delicious,fresh,generous"),
    "staff": (0.05, 1.5, "rude,unhelpful,slow,not friendly", "friendly,helpful,welcoming"),
    "wifi": (0.07, 0.4, "slow,unreliable,useless", "fast,reliable"),
    "shower": (0.05, 0.7, "broken,cold,filthy", "wonderful,excellent"),
    "front desk": (0.04, 0.8, "slow,rude,chaotic", "helpful,efficient"),
    "car park": (0.03, 0.3, "overpriced,cramped", "convenient,excellent"),
}
FORMS = ["The {} was {}.", "Our {} was {} on both days.", "Once again the {} was {}.", "The {} was really {}."]


def made_up_review(generator: random.Random) -> dict:
    hotel, month = generator.choice(HOTELS), generator.randint(1, 12)
    sentences, stars = [], generator.gauss(4.6, 0.5)
    for subject, (chance, cost, blame, praise) in SUBJECTS.items():
        chance *= (1.8 if hotel == "Station" else 1) * (2.2 if subject == "breakfast" and month > 6 else 1)
        complains = generator.random() < chance
        if complains or generator.random() < 0.22:
            words = (blame if complains else praise).split(",")
            word = words[int(len(words) * generator.random() ** 2)]
            sentences.append(generator.choice(FORMS[: 3 if " " in word else 4]).format(subject, word))
            stars -= cost * complains
    text = " ".join([f"We stayed {generator.randint(2, 9)} nights.", *sentences])
    date = f"2025-{month:02}-{generator.randint(1, 28):02}"
    return {"text": text, "stars": min(max(round(stars), 1), 5), "hotel": hotel, "date": date}


def main() -> None:
    generator = random.Random(0)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        reviews = write_rows(Path(folder, "made-up-hotels.jsonl"), [made_up_review(generator) for _ in range(4000)])
        command = "report", reviews, "--by", "hotel", "--date-column", "date"
        subprocess.run([sys.executable, "-m", "bcmr", *command], cwd=folder, check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 940, "height": 1200})
        page.goto(Path(folder, "report.html").as_uri())
        page.screenshot(path=PICTURE)
    Image.open(PICTURE).quantize(64).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
