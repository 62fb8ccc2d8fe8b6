"""Running agents on tasks.

A run: `driver` checks the request (`preflight`), prepares what it needs (`setup`), writes the plan (`planner`), and
gives the attempts to an `executor` as the `scheduler` finds room for them.

An attempt: `attempt` lays out a `workspace`, runs the agent's `job` beside the host's `services`, decides how it
ended (`termination`), collects its files, and has them scored in `grading`.
"""
