"""Play one match, and keep what came of it."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf

from pydantic import BaseModel

from scrimmage.errors import ScrimmageError
from scrimmage.schema.results import Transcript
from scrimmage_trainer.episode import Player, Trajectory, play_seats
from scrimmage_trainer.errors import GameError, UnscoredError
from scrimmage_trainer.evaluation.schedule import Episode, Match
from scrimmage_trainer.rollout.context_limit import no_move
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from scrimmage_trainer.rollout.evaluate import SAMPLE_TRANSCRIPTS
from scrimmage_trainer.rollout.players import Matchup, Script, Untokenised, scripted_player
from scrimmage_trainer.rollout.rewards import with_games_counts
from scrimmage_trainer.rollout.runner import opponent_draws, sharing_turn_limit
from scrimmage_trainer.rollout.scores import Scored
from scrimmage_trainer.rollout.slots import Slots
from scrimmage_trainer.rollout.transcripts import transcribe

EPISODES_IN_FLIGHT = 256

Seating = Callable[[Episode, float, object], Player] | Script
"""Gives a player for one episode, from a temperature and a value that fixes its random draws."""


class PlayedEpisode(BaseModel):
    index: int
    """Its place in the match."""
    seed: int
    sides: list[Scored]
    """The player's, and in a round robin the rival's."""
    digest: str
    """Two episodes that went alike have the same one."""


class PlayedMatch(BaseModel):
    key: str = ""
    """Says which job and weights it is of, as a run folder with no result may be given others."""
    episodes: list[PlayedEpisode]
    transcripts: list[Transcript]
    unplayed: list[str] = []
    """Why each episode that isn't here was dropped."""
    unscored: int = 0
    """How many of those were played, but their grader failed."""


@dataclass(frozen=True)
class MatchRunner:
    connected: ConnectedEnv
    match: Match
    player: Seating
    opponents: Mapping[str, Seating]
    on_episode: Callable[[], None]

    async def play(self) -> PlayedMatch:
        episodes = self.match.episodes
        kept: dict[int, list[Transcript]] = {}

        async def play_one(index: int) -> PlayedEpisode | GameError:
            episode = episodes[index]
            try:
                sides = await self._play(episode)
            except GameError as error:
                self.on_episode()
                return error.with_traceback(None)  # whose frames hold the episode
            self.on_episode()
            # The earliest is kept too, in case none of the first seeds can be played.
            if self._is_sample(episode) or index < min(kept, default=len(episodes)):
                kept[index] = self._transcripts(episode, sides)
            return self._record(index, episode, sides)

        results = await Slots(EPISODES_IN_FLIGHT).map(play_one, range(len(episodes)))
        played = [result for result in results if isinstance(result, PlayedEpisode)]
        scored = {episodes[result.index].game for result in played}
        for episode, result in zip(episodes, results, strict=True):
            if episode.game not in scored:
                who = " and ".join(self.match.names)
                raise ScrimmageError(
                    f"No episode of {episode.game} could be played by {who}: {result}"
                )
        samples = [n for n in sorted(kept) if self._is_sample(episodes[n]) or n == played[0].index]
        return PlayedMatch(
            episodes=played,
            transcripts=[transcript for index in samples for transcript in kept[index]],
            unplayed=[str(result) for result in results if isinstance(result, GameError)],
            unscored=sum(isinstance(result, UnscoredError) for result in results),
        )

    async def _play(self, episode: Episode) -> list[Trajectory]:
        """The player's side comes first. A fixed opponent plays as in a training job's tests."""
        spec, seed, seat = self.connected.spec, episode.seed, episode.seat
        temperature, players = (
            spec.evaluation_temperature,
            self.connected.games[episode.game].players,
        )
        # In a round robin the draws go with the seat, so luck is even over a seed's two games.
        draws: object = ("test", seed, seat) if self.match.rival else ("test", seed)
        seatings = {seat: (self.player, temperature, draws)}
        for at in (other for other in range(players) if other != seat):
            if self.match.rival:
                seatings[at] = (self.opponents[self.match.rival], temperature, ("test", seed, at))
            elif episode.opponent:
                draws = opponent_draws("test", seed, at, players)
                seatings[at] = (self.opponents[episode.opponent], spec.sampling.temperature, draws)
        scored = list(seatings)[: len(self._names)]
        seated, scripts = {}, {}
        for at, (seating, its_temperature, its_draws) in seatings.items():
            if isinstance(seating, Script):
                seated[at], scripts[at] = scripted_player(Untokenised(), inf), seating.name
                seated[at].max_turns = spec.sampling.max_turns
            else:
                seated[at] = seating(episode, its_temperature, its_draws)
            # Of two, the player's limit ends the episode. Of more, it may have been eliminated.
            if at not in scored and (players == 2 or at in scripts):
                seated[at].max_turns = None
        async with self.connected.env.open_session(episode.game, "test", seed, scripts) as session:
            ended = await play_seats(session, seated, scored)
        if not self.match.rival:
            ended = sharing_turn_limit(ended, spec.sampling.max_turns)
        sides = [with_games_counts(ended[at], self.connected.games) for at in seated]
        for side in sides[: len(self._names)]:
            if not side.turns and (side.out_of_tokens or len(sides) == 1):
                raise no_move("a player", side, spec.sampling, "the sampler's context")
        return sides

    @property
    def _names(self) -> list[str]:
        """Those whose sides are scored."""
        return [name for name in (self.match.player, self.match.rival) if name]

    def _is_sample(self, episode: Episode) -> bool:
        return episode.seed < SAMPLE_TRANSCRIPTS // len(self._names)

    def _transcripts(self, episode: Episode, sides: list[Trajectory]) -> list[Transcript]:
        spec, number, seed = self.connected.spec, self.match.number, episode.seed
        faced = (episode.opponent, self.match.player)
        transcripts = []
        for name, side, opponent in zip(self._names, sides, faced, strict=False):
            plain = transcribe(spec, side, "final", number, "test", seed, Matchup(episode.game))
            transcripts.append(plain.model_copy(update={"player": name, "opponent": opponent}))
        return transcripts

    def _record(self, index: int, episode: Episode, sides: list[Trajectory]) -> PlayedEpisode:
        story = [[(t.observation, t.played or t.move) for t in side.turns] for side in sides]
        text = repr((episode.game, episode.seat, sides[0].puzzle, story))
        rewards, faced = self.connected.spec.rewards, (episode.opponent, self.match.player)
        return PlayedEpisode(
            index=index,
            seed=episode.seed,
            sides=[
                Scored.of(side, episode.game, opponent, rewards)
                for side, opponent in zip(sides[: len(self._names)], faced, strict=False)
            ],
            digest=hashlib.sha256(text.encode()).hexdigest()[:16],
        )
