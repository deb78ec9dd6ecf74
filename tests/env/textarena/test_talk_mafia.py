import re
from random import Random

import pytest

from tests.env.textarena.support import Table

PUBLIC = re.compile(
    r"Day breaks\. Discuss for 3 rounds, then a vote will follow\."
    r"|Voting phase - submit one vote in format \[X\]\. Valid: [\[\]\d, ]+"
    r"|\[Player \d+\] Day\b.*"
    r"|Player \d+ (was killed during the night|was eliminated by vote)\."
    r"|Player \d+ has been eliminated by making an invalid move\.\."
    r"|No one was killed tonight\.|No consensus - nobody was eliminated\."
    r"|All Mafia were eliminated\. Village wins!|Mafia reached parity with villagers\. Mafia wins!"
)
PRIVATE = {
    "Villager": r"(?!)",
    "Mafia": r"Night has fallen\..*|Valid targets: .*|\[Player \d+\] Night-Mafia .*",
    "Doctor": r"Night phase - choose one player to protect: .*",
    "Detective": r"Night phase - choose one player to investigate: .*|Player \d+ IS .*member\.",
}


def mafia(players=8, seed=0):
    return Table("SecretMafia-v0", seed, players)


def seats(table, role):
    return [seat for seat, its_role in table.env.player_roles.items() if its_role == role]


def phase(table):
    return table.env.phase.value


def play_phase(table, move):
    began = phase(table)
    while phase(table) == began and not table.done:
        assert not table.play(move).invalid


def skip_to(table, wanted):
    while phase(table) != wanted:
        table.play(table.scripted())


def lines_after_prompt(table, seat):
    prompt = table.env._prompt(seat, table.state)
    assert table.seen(seat).startswith(prompt.rstrip())
    return list(filter(None, table.seen(seat)[len(prompt) :].splitlines()))


@pytest.mark.parametrize("players", range(6, 16))
@pytest.mark.parametrize("blunders", [0, 0.4])
def test_a_seat_is_shown_only_what_is_public_or_its_own(players, blunders):
    table, rng = mafia(players, seed=players), Random(players)
    roles, investigated = table.env.player_roles, []
    while not table.done:
        assert not any(seat.role for seat in table.position.seats)
        move = "" if rng.random() < blunders else table.scripted()
        if move and phase(table) == "Night-Detective":
            investigated.append(int(move[1:-1]))
        table.play(f"{phase(table)} {move}")

    public = []
    for seat in filter(table.seen, roles):
        own = rf"{PRIVATE[roles[seat]]}|Player {seat} attempted an invalid move\..*"
        lines = [line for line in lines_after_prompt(table, seat) if not re.fullmatch(own, line)]
        assert [line for line in lines if not PUBLIC.fullmatch(line)] == []
        public.append([line for line in lines if not line.startswith("[Player")])
    assert all(told == max(public, key=len)[: len(told)] for told in public)

    findings = re.findall(r"Player (\d+) IS (NOT )?a", table.seen(*seats(table, "Detective")))
    truth = [(str(seat), "" if roles[seat] == "Mafia" else "NOT ") for seat in investigated]
    assert findings == truth[: len(findings)]
    assert [seat.role for seat in table.position.seats] == list(roles.values())


@pytest.mark.parametrize("role", ["Villager", "Doctor", "Detective"])
def test_the_village_s_prompts_do_not_depend_on_the_others_roles(role):
    tables = [mafia(6, seed) for seed in range(30)]
    prompts = [table.env._prompt(0, table.state) for table in tables if 0 in seats(table, role)]
    assert len(prompts) > 1
    assert len(set(prompts)) == 1


def test_the_winners_are_the_whole_team_that_met_its_goal():
    winners = set()
    for seed in range(12):
        table = mafia(7, seed)
        table.finish()
        alive = [table.env.player_roles[seat] for seat in table.state["alive_players"]]
        mafia_won = 2 * alive.count("Mafia") >= len(alive)
        assert mafia_won or "Mafia" not in alive
        expected = [(seat in seats(table, "Mafia")) == mafia_won for seat in range(7)]
        assert [outcome == "win" for outcome in table.outcomes] == expected
        winners.add(mafia_won)
    assert winners == {True, False}


def test_the_victim_dies_when_the_doctor_and_the_detective_are_dead():
    table = mafia()
    for seat in seats(table, "Doctor") + seats(table, "Detective"):
        table.state["alive_players"].remove(seat)
    victim = seats(table, "Villager")[0]
    play_phase(table, f"[{victim}]")
    assert victim not in table.state["alive_players"]


def test_the_doctor_saves_the_victim():
    table = mafia()
    for _ in range(3):
        play_phase(table, f"[{seats(table, 'Villager')[0]}]")
    assert "No one was killed" in table.position.observation


@pytest.mark.parametrize("night", ["Night-Mafia", "Night-Doctor", "Night-Detective"])
def test_nobody_chooses_themselves_at_night(night):
    table = mafia()
    skip_to(table, night)
    assert table.play(f"[{table.player}]").invalid


def test_a_forfeit_at_night_looks_like_a_killing_and_the_rest_play_on():
    table = mafia()
    skip_to(table, "Night-Doctor")
    doctor = table.player
    assert f"[{doctor}]" in table.play("", "").observation  # still a suspect for the Detective
    assert "invalid" not in table.position.observation
    skip_to(table, "Day-Discussion")
    assert f"Player {doctor} was killed during the night." in table.position.observation
    table.finish()
    assert table.outcomes[doctor] == "forfeit"
    assert "win" in table.outcomes


def test_the_last_vote_named_is_cast_and_shown():
    table = mafia()
    skip_to(table, "Day-Voting")
    voter, (first, second, *_) = table.player, table.state["alive_players"]
    shown = table.play(f"Not [{first}].\nI vote [Player {second}] [really]").observation
    assert table.state["votes"] == {voter: second}
    assert f"[Player {voter}] Not ({first}). I vote [{second}] (really)" in shown


def test_open_votes_do_not_change_a_game_that_a_forfeit_has_ended():
    table = mafia()
    skip_to(table, "Day-Voting")
    last = seats(table, "Mafia")[0]
    others = [seat for seat in table.state["alive_players"] if seat not in seats(table, "Mafia")]
    table.state.update(alive_players=[last, *others[:2]], votes={others[1]: last})
    table.env.next_player_ids, table.env.state.current_player_id = [], others[0]
    table.play("", "")
    assert table.outcomes[last] == "win"
