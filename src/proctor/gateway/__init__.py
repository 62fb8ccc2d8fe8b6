"""The services that a sandbox can reach. They run on the host, outside the sandbox's limits.

`server` takes a sandbox's connections, and `routes` passes its requests to `llm` (model calls) or `tools` (research
tools). `network` is the proxy, and `validation` checks submissions.
"""
