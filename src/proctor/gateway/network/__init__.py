"""The network rules, and the proxy that applies them."""
