"""Fills a libFuzzer corpus from the suites: queries for the parser, database files for pages."""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path

SUITES = Path(__file__).resolve().parents[1] / "suites"


def write_database(path: Path, setup: str) -> None:
    """With the smallest pages, a short input holds several of them."""
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF;\n" + setup)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["parser", "pages"])
    parser.add_argument("corpus", type=Path)
    args = parser.parse_args()

    args.corpus.mkdir(parents=True, exist_ok=True)
    for suite in SUITES.glob("*.sql"):
        setup, queries = suite.read_text(encoding="utf-8").split("-- queries\n")
        if args.target == "pages":
            write_database(args.corpus / f"{suite.stem}.db", setup)
            continue
        for number, line in enumerate(queries.splitlines()):
            (args.corpus / f"{suite.stem}-{number}.sql").write_text(line, encoding="utf-8")


if __name__ == "__main__":
    main()
