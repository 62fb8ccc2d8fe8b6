"""Model calls. `calls` runs an agent's, and `client` makes the host's own.

`request_policy` screens a request, `sender` sends it through one of the `providers`, `replies` relays the answer, and
`pricing` turns its tokens into dollars.
"""
