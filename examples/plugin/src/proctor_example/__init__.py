"""A metric, a sandbox, a provider and a benchmark for Proctor. pyproject.toml registers each."""
