"""A module for each TextArena game: its random player, and our corrections to it."""

from scrimmage_env.textarena_import import textarena_module

# Before any game is imported, since that would start a download.
textarena_module("textarena")
