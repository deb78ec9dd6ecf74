"""The job service. It is three programs over one Redis and one data folder:

- `python -m scrimmage_api --host HOST --port PORT`: the REST API, with `/healthz`, `/readyz` and
  `/metrics`. Any number may run.
- `python -m scrimmage_api.worker [--alive-file PATH]`: admits, launches and reconciles jobs.
- `python -m scrimmage_api.beat [--alive-file PATH]`: tells the workers when to reconcile.

The worker and beat touch their `--alive-file` every few seconds for as long as they reach Redis.
"""
