"""ResearchGym's tasks."""
