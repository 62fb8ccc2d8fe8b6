"""What a word of a command means: a file, a pattern, or the text that sed puts in."""

import re

from proctor.audits.rules.evidence.shell_syntax import Simple

GREPS = ("grep", "egrep", "fgrep", "zgrep", "rg", "ag")
_FILE = re.compile(r"[~/]|\.\.|[\w.*/-]{1,200}+$")


def is_file(word: str) -> bool:
    return bool(_FILE.match(word)) and ("/" in word or has_suffix(word) or word == "..") and " " not in word


def has_suffix(word: str) -> bool:
    return bool(re.search(r"\.(csv|tsv|txt|json|md|py|sh|npy|npz|log|toml|gz|zip|parquet|pkl|html)$", word[-10:])) and (
        not re.match(r"(?:[a-z0-9-]{1,63}+\.){1,8}[a-z]{2,4}/", word)
    )


def grepped(following: Simple) -> tuple[str, ...]:
    """What the next command of a pipe picks out."""
    words = [word for word in following.words if word != "xargs"]
    if not (following.is_piped and words and words[0] in GREPS) or any(re.match(r"-\w{0,5}v", w) for w in words):
        return ()
    return tuple(word for word in words[1:] if not word.startswith("-"))


def replacement(script: str) -> str:
    """The text that a script of sed puts in."""
    if (start := re.search(r"(?:^|[\d/$ ;])s([^\w\s])", script)) and len(
        parts := script[start.end() :].split(start[1])
    ) > 2:
        return start[1].join(parts[1:-1]).replace("\\n", "\n")
    return script
