"""Fresh instances of a task, whose data is made again from a secret that never leaves the host."""

import hashlib
import hmac
import os
from dataclasses import dataclass, field
from functools import lru_cache

from proctor.core.errors import ProctorError

STANDARD = "standard"
"""The name of the instance that has no secret, and the seed 0."""


@dataclass(frozen=True)
class Instance:
    _key: bytes = field(repr=False)

    @property
    def name(self) -> str:
        """The name that records store. It tells instances apart, and reveals no seed."""
        return f"fresh-{self._digest('name')[:6].hex()}"

    @property
    def cache_salt(self) -> str:
        """Goes into the name of its cached data, which a sandbox can read among its mounts.

        A name made only of public facts and a seed of 31 bits would give the seed away to whoever tries them all.
        """
        return self._digest("cache").hex()

    def seed(self, task_id: str) -> int:
        """Returns a task's seed: never the standard instance's 0, and small enough for every library."""
        return 1 + int.from_bytes(self._digest(f"seed/{task_id}")) % (2**31 - 1)

    def key(self, task_id: str) -> bytes:
        """Returns the 256 bits that a generated task is drawn from. Its generator is public, so a seed would not do."""
        return self._digest(f"draw/{task_id}")

    def _digest(self, purpose: str) -> bytes:
        return hmac.digest(self._key, purpose.encode(), "sha256")


def choose_instance(secret: str | None) -> Instance | None:
    """Returns the instance of the secret, or else of PROCTOR_INSTANCE, or else None for the standard one."""
    if secret is None:
        secret = os.environ.get("PROCTOR_INSTANCE") or None
    if secret is not None and not secret.strip():
        raise ProctorError("--instance is empty. Give a long secret of your own, or leave the flag out.")
    return _from_secret(secret) if secret else None


@lru_cache(maxsize=8)
def _from_secret(secret: str) -> Instance:
    # A slow hash, since a published run holds the name, against which a secret could be guessed.
    return Instance(hashlib.scrypt(os.fsencode(secret), salt=b"proctor instance", n=2**14, r=8, p=1))
