"""The research tools: searches of the web and of papers."""
