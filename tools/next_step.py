"""Prints what to type after `make train`."""

import shlex
import sys

from bcmr.loading.models import load

if __name__ == "__main__":
    folder = sys.argv[1]
    is_demo = load(folder).is_demo
    lookup = ["bcmr", "lookup", *(["-m", folder] if folder != "model" else [])]
    print("\nType next:\n  source .venv/bin/activate")
    print(" ", shlex.join([*lookup, "I would watch it again." if is_demo else "Well worth the money."]))
    if is_demo:
        print("  make train CORPUS=your-reviews.csv")
