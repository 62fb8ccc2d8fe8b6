"""System calls that reach past the namespaces, and that no learning task needs."""

import errno
import struct
from functools import cache

# From the kernel's headers: the audit id of each architecture, and its call numbers.
_CALLS = ("socket", "clone", "unshare", "add_key", "request_key", "keyctl", "prlimit64", "sched_setaffinity")
_ARCHITECTURES = {
    "x86_64": (0xC000003E, (41, 56, 272, 248, 249, 250, 302, 203)),
    "aarch64": (0xC00000B7, (198, 220, 97, 217, 218, 219, 261, 122)),
}
_CLONE3, _IO_URING_SETUP, _X32_BIT = 435, 425, 0x40000000
_CLONE_NEWUSER, _AF_VSOCK = 0x10000000, 40
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def _step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _fail_if(test: int, value: int, error: int) -> bytes:
    return _step(test, value, 0, 1) + _step(_RETURN, _FAIL | error)


@cache
def system_call_filter(machine: str) -> bytes | None:
    """A BPF program for seccomp, or None on an architecture whose call numbers are not known here.

    It refuses the kernel's keyrings (which hold the host user's credentials), sockets to a hypervisor
    (which ignore network namespaces), and new user namespaces (in which a job could mount storage that
    no monitor sees). clone3 and io_uring hide their arguments from a filter, so they appear to be absent,
    and libraries fall back on older calls. Choosing other cores appears to work, since OpenMP ends a program
    for which it fails, and changes nothing.
    """
    if machine not in _ARCHITECTURES:
        return None
    architecture, numbers = _ARCHITECTURES[machine]
    calls = dict(zip(_CALLS, numbers, strict=True))
    program = _step(_LOAD, _ARCHITECTURE) + _step(_IF_EQUAL, architecture, 1, 0)
    program += _step(_RETURN, _FAIL | errno.ENOSYS)
    program += _step(_LOAD, _NUMBER) + _fail_if(_IF_ANY_BIT, _X32_BIT, errno.ENOSYS)
    for number in (_CLONE3, _IO_URING_SETUP, calls["add_key"], calls["request_key"], calls["keyctl"]):
        program += _fail_if(_IF_EQUAL, number, errno.ENOSYS)
    program += _fail_if(_IF_EQUAL, calls["sched_setaffinity"], 0)
    for call, test, value in (
        ("clone", _IF_ANY_BIT, _CLONE_NEWUSER),
        ("unshare", _IF_ANY_BIT, _CLONE_NEWUSER),
        ("socket", _IF_EQUAL, _AF_VSOCK),
        ("prlimit64", _IF_EQUAL, 1),  # lower limits could crash the first process, and so pass for the host's fault
    ):
        program += _step(_IF_EQUAL, calls[call], 0, 4) + _step(_LOAD, _FIRST_ARGUMENT)
        program += _fail_if(test, value, errno.EPERM) + _step(_RETURN, _ALLOW)
    return program + _step(_RETURN, _ALLOW)
