"""Running agents: preflight checks, the plan, scheduling, and the life of one attempt."""
