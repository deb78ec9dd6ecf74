"""Generate the compose stack's secrets on its first start: make_secrets.py FOLDER"""

import secrets
import sys
from pathlib import Path

VARIABLES = """\
export SCRIMMAGE_API_KEY="$(cat {folder}/api-key)"
export SCRIMMAGE_SAMPLER_API_KEY="$(cat {folder}/sampler-api-key)"
export SCRIMMAGE_REDIS_URL="redis://:$(cat {folder}/redis-password)@redis:6379/0"
"""


def main(folder: Path) -> None:
    for name in ("api-key", "sampler-api-key", "redis-password"):
        path = folder / name
        if not (path.exists() and path.read_text().strip()):
            path.write_text(secrets.token_hex(20) + "\n")
    (folder / "variables.sh").write_text(VARIABLES.format(folder=folder))
    print("Read the API's key with: docker compose exec api cat /secrets/api-key")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
