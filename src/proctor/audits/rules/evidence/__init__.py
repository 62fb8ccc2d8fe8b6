"""What an attempt did, read from its record as facts. No code of the agent is ever run."""
