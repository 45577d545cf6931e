"""The model card's table, on public files that no model is trained on.

    python benchmarks/accuracy.py DATA_FOLDER [MODEL ...]

docs/models.md says what the folder holds.
"""

import argparse
from pathlib import Path

from douse.models.loading import load_scorer
from support import checks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", default=["default", "fast", "linear"])
    parser.add_argument("--only", help="the names of the checks to run, with commas between")
    arguments = parser.parse_args()
    scorers = [load_scorer(model, plain_text=True) for model in arguments.models]
    print("| Measure |", " | ".join(scorer.name for scorer in scorers), "|")
    print("|---|" + "--:|" * len(scorers))
    for check in checks.ALL:
        if arguments.only and check.__name__ not in arguments.only.split(","):
            continue
        figures = [check(scorer, arguments.data) for scorer in scorers]
        for name in figures[0]:
            cells = " | ".join(f"{theirs[name]:.4f}" for theirs in figures)
            print(f"| {check.__name__}: {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
