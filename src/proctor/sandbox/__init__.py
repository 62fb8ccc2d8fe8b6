"""Running code that is not trusted: one protocol, its back ends, environments and limits."""
