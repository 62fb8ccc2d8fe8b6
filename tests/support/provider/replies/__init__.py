"""Writing a scripted reply in each API. A writer returns the whole reply, and the events of its stream."""
