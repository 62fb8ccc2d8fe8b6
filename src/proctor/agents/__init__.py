"""Agents: folders with an agent.toml, and what they are told."""
