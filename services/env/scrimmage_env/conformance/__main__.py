"""python -m scrimmage_env.conformance GAME...: check installed games."""

import argparse
import json
import sys

from scrimmage_env.conformance import check_game


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m scrimmage_env.conformance", description="Check that games are fit to serve."
    )
    parser.add_argument("games", nargs="+", metavar="GAME")
    parser.add_argument("--options", type=json.loads, default={}, help="a JSON object")
    arguments = parser.parse_args()
    failed = False
    for game_id in arguments.games:
        problem = check_game(game_id, arguments.options)
        print(f"{game_id}: {problem or 'conforms'}")
        failed |= problem is not None
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
