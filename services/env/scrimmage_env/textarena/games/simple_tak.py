from scrimmage_env.textarena.games._boards import random_cell
from scrimmage_env.textarena.rules import Rules

RULES = Rules(
    random_move=random_cell, move=r"\d+", verified="a brute-force search for connected groups"
)
