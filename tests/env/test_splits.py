import pytest

from scrimmage_env import pick, split_of
from scrimmage_env.splits import SPLITS


@pytest.mark.parametrize("split", SPLITS)
def test_consecutive_seeds_pick_each_of_a_splits_puzzles_once(split):
    puzzles = range(100)
    expected = [puzzle for puzzle in puzzles if split_of(puzzle) == split]
    seeds = range(5, 5 + len(expected))
    assert sorted(pick(puzzles, split, seed) for seed in seeds) == expected


def test_too_few_puzzles_for_a_split_is_an_error():
    with pytest.raises(ValueError, match="Add more"):
        [pick(["only"], split, 0) for split in SPLITS]
