"""Live progress, and the table and sample game that end a run."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.table import Table
from rich.text import Text

from scrimmage import events
from scrimmage.results import Difference, EvaluationResult, Result, Transcript
from scrimmage.text import printable

TRAINING = "Training"
STAGES = {"base": "Base model", "warm_start": "Warm start", "train": "Progress", "final": "Final"}
STOP_REASONS = {
    "solved": "Stopped early, as solved: group after group won every episode.",
    "converged": "Stopped early: group after group tied, mostly on wins.",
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
                    line = Text(
                        f"Step {event.step}/{event.steps}  reward {event.reward:.3f}  "
                        f"wins {event.win_rate:.0%}  invalid {event.invalid_rate:.0%}  {left}"
                    )
                case events.Evaluated(evaluation=result):
                    wins = f"wins {_win_rate(result)}, score {result.mean_score:.3f}"
                    line = Text(f"{_stage(result)}: {wins}", "cyan")
                case events.Warned():
                    line = Text(f"Warning: {printable(event.message)}", "yellow")
                case events.Finished():
                    finished = event
            if line:
                console.print(line, soft_wrap=True)
    return finished


def show_result(result: Result) -> None:
    if result.sample:
        _show_game(result.sample)
    if tested := [each for each in result.evaluations if each.stage != "train"]:
        _show_table(result, tested)
    if result.stop_reason in STOP_REASONS:
        console.print(STOP_REASONS[result.stop_reason])
    console.print(f"Delivered the adapter of step {result.best_step} of {result.steps}.")


def _show_table(result: Result, tested: list[EvaluationResult]) -> None:
    final = tested[-1]
    columns = ("", "Wins (95% interval)", "Invalid moves", "Score")
    table = Table(
        *columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False
    )
    for each in tested:
        invalid, score = f"{each.invalid_rate:.1%}", f"{each.mean_score:.3f}"
        table.add_row(_stage(each), _win_rate(each), invalid, score)
    table.add_section()
    for earlier in ("base", "warm_start"):
        if gain := result.gain.get(f"final_over_{earlier}"):
            table.add_row(
                f"Over {STAGES[earlier].lower()}",
                _difference(gain.win_rate, "+.0%"),
                _difference(gain.invalid_rate, "+.0%"),
                _difference(gain.mean_score, "+.2f"),
            )
    puzzles = f", {final.distinct_puzzles} distinct puzzles" if final.distinct_puzzles else ""
    held_out = "held out from training" if final.held_out else "not held out from training"
    heading = f"\n{final.episodes} test games of {result.game}{puzzles}, {held_out}"
    console.print(Text(printable(heading), "bold"), table)


def _show_game(game: Transcript) -> None:
    lines = [
        line for turn in game.turns for line in (("game", turn.observation), ("model", turn.move))
    ]
    table = Table.grid(padding=(0, 2))
    for speaker, words in (*lines, ("game", game.final_observation)):
        shown = words if len(words) <= LONGEST_SHOWN else f"{words[:LONGEST_SHOWN]}..."
        table.add_row(Text(speaker, "dim"), Text(printable(shown), "green" * (speaker == "model")))
    console.print(Text(f"\nThe first test game: {game.outcome}", "bold"), table)


def _stage(result: EvaluationResult) -> str:
    at_step = f" (step {result.step})" if result.stage in ("train", "final") else ""
    return STAGES[result.stage] + at_step


def _win_rate(result: EvaluationResult) -> str:
    low, high = result.win_rate_ci
    return f"{result.win_rate:.1%} ({low:.0%} to {high:.0%})"


def _difference(gain: Difference, style: str) -> str:
    return f"{gain.difference:{style}} ({gain.ci[0]:{style}}, {gain.ci[1]:{style}})"
