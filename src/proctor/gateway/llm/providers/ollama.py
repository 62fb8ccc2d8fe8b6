"""Ollama."""

from urllib.parse import urlsplit

from proctor.gateway.llm.providers.service import Service


class Ollama(Service):
    def address(self, name: str, variable: str, given: str) -> str:
        if variable == "OLLAMA_HOST" and given:
            given = _from_host(given)
        return super().address(name, variable, given)


def _from_host(host: str) -> str:
    """Reads OLLAMA_HOST, in which the scheme, the host and the port are each optional."""
    has_scheme = "://" in host
    parts = urlsplit(host if has_scheme else f"http://{host}")
    name = "localhost" if parts.hostname in (None, "0.0.0.0", "::") else str(parts.hostname)
    port = parts.port or (None if has_scheme else 11434)
    netloc = (f"[{name}]" if ":" in name else name) + (f":{port}" if port else "")
    return parts._replace(netloc=netloc).geturl()
