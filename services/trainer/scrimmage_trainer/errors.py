"""The ways in which an attempt ends early. A `ScrimmageError` would recur, so it fails the job."""


class OutageError(Exception):
    """The env or the sampler stayed down. A later attempt may find it back."""


class GameError(Exception):
    """The game raised or hung. The episode is dropped, never scored."""


class StopRequestedError(Exception):
    """SIGTERM or Ctrl-C: checkpoint and exit."""


class SupersededError(Exception):
    """A newer attempt owns the run folder: exit without touching it."""
