"""Serving an agent in an API that its model does not take.

`bridge` sends chat as responses, and `translation` does the rest with litellm. Both put back the provider's own turns
from `turn_store`, and word its failures with `errors`.
"""
