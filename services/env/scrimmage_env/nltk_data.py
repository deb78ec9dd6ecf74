"""Fetch the NLTK data that some TextArena games need. This is for set-up: a server never does.

Usage: python -m scrimmage_env.nltk_data DIR
"""

import argparse
import socket
import sys
from functools import cache
from pathlib import Path

RESOURCES = ("corpora/words", "taggers/averaged_perceptron_tagger_eng")
MISSING = (
    "It needs NLTK data. Run `python -m scrimmage_env.nltk_data DIR`, "
    "then start the env with NLTK_DATA=DIR."
)


def _has(resource: str, folder: Path | None = None) -> bool:
    import nltk  # takes longer than the rest of the server's start

    try:
        nltk.data.find(f"{resource}/", [str(folder)] if folder else None)
    except LookupError:
        return False
    return True


@cache
def is_installed() -> bool:
    return all(map(_has, RESOURCES))


def fetch(folder: Path, index_url: str | None) -> bool:
    import nltk

    folder.mkdir(parents=True, exist_ok=True)
    nltk.data.path.append(str(folder))  # NLTK reads only below its search path
    downloader = nltk.downloader.Downloader(index_url, str(folder))
    return all(
        _has(resource, folder) or downloader.download(Path(resource).name, quiet=True)
        for resource in RESOURCES
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m scrimmage_env.nltk_data", description="Fetch the NLTK data for games."
    )
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--required", action="store_true", help="fail if it can't be fetched")
    parser.add_argument("--index-url", help="a mirror of NLTK's index.xml")
    arguments = parser.parse_args()
    socket.setdefaulttimeout(15)
    folder = arguments.folder.resolve()
    if fetch(folder, arguments.index_url):
        print(f"NLTK data is in {folder}. Start the env with NLTK_DATA set to that folder.")
    else:
        print("NLTK data can't be fetched. Games that need it will say so.", file=sys.stderr)
        sys.exit(int(arguments.required))


if __name__ == "__main__":
    main()
