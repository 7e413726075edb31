"""Made-up corpora: small ones from templates written here, and large ones recombined from real sentences."""

import random
import re
from collections.abc import Iterator

SUBJECTS = ["room", "breakfast", "staff", "pool", "parking", "shower", "lobby", "queue", "bed", "wifi"]
PRAISE = ["wonderful", "spotless", "lovely", "excellent", "superb", "delightful"]
COMPLAINTS = ["dirty", "awful", "terrible", "filthy", "dreadful", "shabby"]
GOOD_LINES = ["Minutes to downtown.", "We will be back.", "It was not bad at all.", "Highly recommended!"]
BAD_LINES = ["Never again.", "We asked for a refund.", "It was not clean enough.", "Avoid this place!"]
NARRATIVE = "arrived booked walked drove left ate slept phoned packed returned".split()
DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()


def made_up_review(generator: random.Random, is_positive: bool) -> str:
    sentences = [f"We {generator.choice(NARRATIVE)} on {generator.choice(DAYS)} at {generator.randrange(1, 500)}."]
    for _ in range(generator.randint(2, 4)):
        praises = is_positive == (generator.random() < 0.93)
        if generator.random() < 0.3:
            sentences.append(generator.choice(GOOD_LINES if praises else BAD_LINES))
        else:
            sentences.append(
                f"The {generator.choice(SUBJECTS)} was {generator.choice(PRAISE if praises else COMPLAINTS)}."
            )
    generator.shuffle(sentences)
    return " ".join(sentences)


def made_up_rows(count: int, seed: int = 0) -> list[dict]:
    generator = random.Random(seed)
    ratings = generator.choices([1, 2, 3, 4, 5], [2, 2, 1, 3, 3], k=count)
    return [
        {"text": made_up_review(generator, stars > 3 or (stars == 3 and generator.random() < 0.5)), "stars": stars}
        for stars in ratings
    ]


def sentences_of(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s*(?=[A-Z])", text)


def recombined(rows: list[dict], count: int, seed: int = 0) -> Iterator[dict]:
    """New reviews from the sentences of real ones with the same stars, with an ever longer tail of new words."""
    generator = random.Random(seed)
    split = [(row["stars"], sentences_of(row["text"])) for row in rows]
    pools: dict[float, list[str]] = {}
    for stars, sentences in split:
        pools.setdefault(stars, []).extend(sentences)
    for number in range(count):
        stars, sentences = split[number % len(split)]
        sentences = generator.choices(pools[stars], k=len(sentences))
        new_word = f"w{int((number + 1) * generator.random() ** 2):x}"
        sentences[0] = f"{new_word} {sentences[0]}"
        yield {"text": " ".join(sentences), "stars": stars}
