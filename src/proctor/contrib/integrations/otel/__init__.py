"""Live OpenTelemetry spans of attempts and model calls."""
