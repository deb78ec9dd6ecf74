"""Live progress, and the table and sample game that end a run."""

import json
import sys
from collections.abc import Iterable, Mapping

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.table import Table
from rich.text import Text

from scrimmage.cli.leaderboard import leaderboard
from scrimmage.cli.score_table import score_tables, win_rate
from scrimmage.runs.rl_gain import no_rl_note, rl_gain, what_rl_added
from scrimmage.runs.wording import ending, revisions_note, seating
from scrimmage.schema import events
from scrimmage.schema.results import EvaluationResult, Result, Transcript
from scrimmage.text import printable

TRAINING = "Training"
STAGES = {
    "script": "Scripted player",
    "base": "Base model",
    "warm_start": "Warm start",
    "train": "Progress",
    "final": "Final",
}
STOP_REASONS = {
    "solved": "Stopped early, as solved: group after group won every episode.",
    "converged": "Stopped early: group after group tied, mostly on wins or draws.",
    "no_improvement": "Stopped early: evaluation.patience ran out with no better evaluation.",
}
STAGE_ENDS = {
    "win_rate": "The last one reached its win rate.",
    "steps": "The last one ran its steps.",
    "tied_groups": "The last one's groups kept tying.",
}
LONGEST_SHOWN = 400

console = Console(highlight=False)


class Bars:
    """A bar for each phase under way. Time left comes from the events' own clock."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._phases: dict[str, tuple[TaskID, float, int]] = {}

    def update(self, phase: str, done: int, total: int, time: float) -> str:
        if phase not in self._phases:
            self._phases[phase] = (self._progress.add_task(phase, total=total, left=""), time, done)
            if not console.is_terminal and done < total:
                console.print(Text(f"{phase}..."))
        task, began, done_then = self._phases[phase]
        left = ""
        if done_then < done < total:
            minutes, seconds = divmod(
                round((time - began) / (done - done_then) * (total - done)), 60
            )
            left = f"{minutes}:{seconds:02} left"
        self._progress.update(task, completed=done, left=left)
        if done >= total:
            self._progress.remove_task(self._phases.pop(phase)[0])
        return left

    def clear(self) -> None:
        while self._phases:
            self._progress.remove_task(self._phases.popitem()[1][0])


def follow(stream: Iterable[events.Event]) -> events.Finished | None:
    """Show events as they come. Returns the one that ended the job, if any did."""
    finished = None
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    with Progress(*columns, "{task.fields[left]}", console=console, transient=True) as progress:
        bars = Bars(progress)
        for event in stream:
            line: Text | None = None
            match event:
                case events.Started() if event.attempt > 1:
                    bars.clear()
                    line = Text(f"Attempt {event.attempt} carries on from step {event.step}.")
                case events.Progress():
                    bars.update(event.phase, event.done, event.total, event.time)
                case events.Step():
                    left = bars.update(TRAINING, event.step, event.steps, event.time)
                    stage = "" if event.stage is None else f"  stage {event.stage + 1}"
                    line = Text(
                        f"Step {event.step}/{event.steps}{stage}  reward {event.reward:.3f}  "
                        f"wins {event.win_rate:.0%}  invalid {event.invalid_rate:.0%}"
                        f"{_unscored(event.unscored, '  ')}  {left}"
                    )
                case events.StageBegan():
                    options = printable(json.dumps(event.options, ensure_ascii=False))
                    began = f"Stage {event.stage + 1} of {event.stages} has the options {options}."
                    line = Text(f"{began} {STAGE_ENDS.get(event.reason or '', '')}".strip(), "bold")
                case events.Evaluated(evaluation=result):
                    wins = f"wins {win_rate(result)}, score {result.mean_score:.3f}"
                    wins += f", reward {result.mean_reward:.3f}{_unscored(result.unscored, ', ')}"
                    for game, part in result.by_game.items():
                        wins += f"; {printable(game)} wins {part.win_rate:.1%}"
                    line = Text(f"{_stage(result)}: {wins}", "cyan")
                case events.Warned():
                    line = Text(f"Warning: {printable(event.message)}", "yellow")
                case events.Finished():
                    finished = event
            if line:
                console.print(line, soft_wrap=True)
    return finished


def follow_quietly(stream: Iterable[events.Event]) -> events.Finished | None:
    """As `follow`, but shows only warnings, and keeps them off standard output."""
    finished = None
    for event in stream:
        if isinstance(event, events.Warned):
            print(f"Warning: {printable(event.message)}", file=sys.stderr)
        elif isinstance(event, events.Finished):
            finished = event
    return finished


def show_result(result: Result) -> None:
    if result.players:
        console.print(leaderboard(result.game, result.players, result.pairings))
        show_revisions(result.revisions)
        return
    if result.sample:
        _show_game(result.sample)
    added = rl_gain(result)
    if headline := what_rl_added(added) if added else no_rl_note(result):
        console.print(Text(f"\n{headline}", "bold"), soft_wrap=True)
    if tested := [evaluation for evaluation in result.evaluations if evaluation.stage != "train"]:
        gains = [
            (f"Over {STAGES[earlier.stage].lower()}", gain)
            for earlier in reversed(tested)  # what RL added comes first
            if (gain := result.gain.get(f"{tested[-1].stage}_over_{earlier.stage}"))
        ]
        console.print(
            score_tables(
                result.game, [(_stage(evaluation), evaluation) for evaluation in tested], gains
            )
        )
    show_revisions(result.revisions)
    if result.stop_reason in STOP_REASONS:
        console.print(STOP_REASONS[result.stop_reason])
    if result.best_step:
        console.print(f"Delivered the weights of step {result.best_step} of {result.steps}.")


def show_revisions(revisions: Mapping[str, int]) -> None:
    if revisions:
        console.print(Text(printable(revisions_note(revisions))))


def _show_game(game: Transcript) -> None:
    lines = [
        line
        for turn in game.turns
        for line in (("game", turn.observation), ("model", turn.reply or turn.move))
    ]
    table = Table.grid(padding=(0, 2))
    for speaker, words in lines + [("game", game.final_observation)] * bool(game.final_observation):
        shown = words if len(words) <= LONGEST_SHOWN else f"{words[:LONGEST_SHOWN]}..."
        table.add_row(Text(speaker, "dim"), Text(printable(shown), "green" * (speaker == "model")))
    seat = f", as {printable(seating(game))}" if game.opponent else ""
    console.print(Text(f"\nThe first test game: {ending(game)}{seat}", "bold"), table)


def _unscored(episodes: int, separator: str) -> str:
    return f"{separator}unscored {episodes}" if episodes else ""


def _stage(result: EvaluationResult) -> str:
    if result.stage == "final" and not result.step:
        return "Final (no RL added)"
    at_step = f" (step {result.step})" if result.stage in ("train", "final") else ""
    return STAGES[result.stage] + at_step
