"""The services that a sandbox can reach. They run on the host, outside the sandbox's limits.

A model call enters at `routes` and is run by `calls`: `request_policy` screens it, `budget` reserves its cost, one of
the `providers` delivers it, and `pricing` turns its tokens into dollars. `client` makes the host's own calls.
`research` serves the search tools, `egress` is the network proxy, and `validation` checks submissions.
"""
