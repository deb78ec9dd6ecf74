"""Play full games of Wordle with OpenEnv's own client, with all the sessions open at once.

Usage: python openenv_client.py URL SESSIONS. It prints how each game ended, as JSON.
"""

import asyncio
import json
import sys

from openenv.core.generic_client import GenericEnvClient

GUESSES = ["[apple]", "[house]", "[water]", "[train]", "[light]", "[brain]"]


async def play(url, seed, everyone):
    async with GenericEnvClient(base_url=url, connect_timeout_s=120) as client:
        result = await client.reset(seed=seed)
        await everyone.wait()
        guesses = iter(GUESSES)
        while not result.done:
            result = await client.step({"message": next(guesses)})
        state = await client.state()
        await everyone.wait()
        return {"seed": seed, "moves": GUESSES[: state["step_count"]], "reward": result.reward}


async def main(url, sessions):
    everyone = asyncio.Barrier(sessions)
    print(json.dumps(await asyncio.gather(*(play(url, n, everyone) for n in range(sessions)))))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
