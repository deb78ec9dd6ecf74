"""The checks that every served game passes. Authors run them on their own games."""

from scrimmage_env.conformance.suite import check_game

__all__ = ["check_game"]
