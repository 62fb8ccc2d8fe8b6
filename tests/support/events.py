"""Writing and reading events as plain dictionaries, as a forged or a later log may hold them."""

from proctor.records.event_types import Event
from proctor.records.events import read_entries


class RawEvent(Event):
    """An event of any kind, with any fields."""

    def __init__(self, kind, fields):
        self.kind, self._fields = kind, fields

    def stored_fields(self):
        return self._fields


def read_events(path):
    return (entry.fields for entry in read_entries(path))
