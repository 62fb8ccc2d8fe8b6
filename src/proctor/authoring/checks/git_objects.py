"""Reading git's objects as plain data. Git is never run, so no hook or setting of a repository has any effect.

Every stored object is read, whether or not a branch, a stash or the index still refers to it.
"""

import hashlib
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

_TYPES = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
_OFFSET_DELTA, _HASH_DELTA = 6, 7
_HASHES = {20: "sha1", 32: "sha256"}
"""By the length of an object's id."""
_LOOSE = re.compile(rb"(commit|tree|blob|tag) \d+\0")
_MAX_DEPTH = 64

MESSAGES, FILE_NAMES = "commit messages", "file names"


@dataclass
class History:
    """The objects of one repository or bundle. They are held in memory, and may take `room` bytes."""

    room: int
    objects: list[tuple[bytes, bytes]] = field(default_factory=list)
    """The type and content of each object."""

    def add_loose(self, unpacked: bytes) -> bool:
        """Add a loose object, or return False if this is not one."""
        if header := _LOOSE.match(unpacked):
            self._take_room(len(unpacked))
            self.objects.append((header[1], unpacked[header.end() :]))
        return bool(header)

    def add_pack(self, content: bytes) -> None:
        """Add the objects of a pack or a bundle. Raises ValueError if some cannot be read; the others are kept."""
        pack = content if content.startswith(b"PACK") else content.partition(b"\n\n")[2]
        id_size = 32 if hashlib.sha256(pack[:-32]).digest() == pack[-32:] else 20
        stream, waiting = io.BytesIO(pack), []
        known: dict[int | bytes, tuple[bytes, bytes]] = {}

        def add(offset: int, kind: bytes, body: bytes) -> None:
            known[offset] = known[_object_id(kind, body, id_size)] = (kind, body)
            self.objects.append((kind, body))

        stream.seek(12)
        for _ in range(int.from_bytes(pack[8:12])):
            offset, first = stream.tell(), stream.read(1)[0]
            kind, size = first >> 4 & 7, first & 15 | (_number(stream) << 4 if first & 128 else 0)
            self._take_room(size)
            if kind in (_OFFSET_DELTA, _HASH_DELTA):
                base = offset - _distance(stream) if kind == _OFFSET_DELTA else stream.read(id_size)
                waiting.append((offset, base, _inflate(stream, size)))
            else:
                add(offset, _TYPES[kind], _inflate(stream, size))
        while waiting:
            ready = [each for each in waiting if each[1] in known]
            waiting = [each for each in waiting if each[1] not in known]
            if not ready:
                raise ValueError("it holds changes to files that it does not hold")
            for offset, base, delta in ready:
                add(offset, known[base][0], self._patched(known[base][1], delta))

    def files(self) -> Iterator[tuple[str, bytes]]:
        """Yield each version of each file as `ID/PATH`, then the commit messages and every path as two texts."""
        trees = [body for kind, body in self.objects if kind == b"tree"]
        id_size = next((size for size in _HASHES if all(_entries(tree, size) for tree in trees if tree)), 20)
        entries = [
            (child, tree_id, name.decode(errors="replace"))
            for tree, tree_id in ((tree, _object_id(b"tree", tree, id_size)) for tree in trees)
            for name, child in _entries(tree, id_size)
        ]
        places = {child: (parent, name) for child, parent, name in entries}

        def path(parent: bytes, name: str) -> str:
            for _ in range(_MAX_DEPTH):
                if parent in places:
                    parent, name = places[parent][0], f"{places[parent][1]}/{name}"
            return name

        for kind, body in self.objects:
            if kind == b"blob":
                blob = _object_id(kind, body, id_size)
                yield f"{blob.hex()[:7]}/{path(*places[blob]) if blob in places else 'unnamed'}", body
        messages = [body.partition(b"\n\n")[2] for kind, body in self.objects if kind in (b"commit", b"tag")]
        yield MESSAGES, b"\n".join(messages)
        yield FILE_NAMES, "\n".join(sorted({path(parent, name) for _, parent, name in entries})).encode()

    def _take_room(self, size: int) -> None:
        if size > self.room:
            raise ValueError("the repository's history is past the size limit")
        self.room -= size

    def _patched(self, base: bytes, delta: bytes) -> bytes:
        stream, result = io.BytesIO(delta), bytearray()
        _number(stream)  # the size of the base
        size = _number(stream)
        self._take_room(size)
        while len(result) < size:
            command = stream.read(1)[0]
            if command & 128:  # its bits say which bytes of an offset and a length follow
                fields = bytes(stream.read(1)[0] if command >> bit & 1 else 0 for bit in range(7))
                start = int.from_bytes(fields[:4], "little")
                result += base[start : start + (int.from_bytes(fields[4:], "little") or 0x10000)]
            else:
                result += stream.read(command)
        return bytes(result)


def _object_id(kind: bytes, body: bytes, id_size: int) -> bytes:
    return hashlib.new(_HASHES[id_size], b"%s %d\0%s" % (kind, len(body), body), usedforsecurity=False).digest()


def _entries(tree: bytes, id_size: int) -> list[tuple[bytes, bytes]]:
    """Return a tree's names and ids, or nothing if its ids have another length."""
    matches = list(re.finditer(rb"(?s)[0-7]{5,6} ([^\0]+)\0(.{%d})" % id_size, tree))
    return [(each[1], each[2]) for each in matches] if sum(len(each[0]) for each in matches) == len(tree) else []


def _number(stream: io.BytesIO) -> int:
    """Read a number that has seven bits in each byte, the lowest first."""
    number = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number


def _distance(stream: io.BytesIO) -> int:
    """Read how far before a delta its base starts."""
    distance = -1
    for _ in range(10):
        byte = stream.read(1)[0]
        distance = (distance + 1) << 7 | byte & 127
        if byte < 128:
            break
    return distance


def _inflate(stream: io.BytesIO, size: int) -> bytes:
    inflater, content = zlib.decompressobj(), bytearray()
    while not inflater.eof:
        block = stream.read(4096)
        content += inflater.decompress(block)
        if not block or len(content) > size:
            raise ValueError("it is damaged")
    stream.seek(-len(inflater.unused_data), io.SEEK_CUR)
    return bytes(content)
