"""What differs between models, from litellm's model table and pydantic-ai's `profiles`."""

import re


class Model:
    def __init__(self, name):
        self.name = name = name.lower()
        self.gpt = _version(r"gpt-(\d)(?:\.(\d+))?", name)
        self.claude = _version(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?", name)
        self.gemini = _version(r"gemini-(\d)(?:\.(\d+))?", name)
        self.is_openai_reasoner = bool(self.gpt >= (5, 0) and "-chat" not in name) or bool(re.match(r"o\d", name))
        is_large = "fable" in name or "mythos" in name
        self.is_newest_claude = self.claude >= ((5, 1) if is_large else (5, 5)) and "haiku" not in name
        self.always_thinks = is_large or self.is_newest_claude

    def gpt_reasons(self, effort):
        """Whether an OpenAI model reasons at this setting. From GPT-5.1 to 5.4 the default is `none`."""
        is_off_by_default = (5, 1) <= self.gpt <= (5, 4) and not re.search("-pro|5.1-codex", self.name)
        return self.is_openai_reasoner and (effort != "none" if effort else not is_off_by_default)

    @property
    def gpt_efforts(self):
        is_always_on = self.gpt >= (6, 2) or re.search(r"astra|6\.1-sol|-pro", self.name)
        levels = {
            "none": self.gpt >= (5, 1) and not is_always_on,
            "minimal": self.gpt == (5, 0),
            **dict.fromkeys(["low", "medium", "high"], True),
            "xhigh": self.gpt >= (5, 2) or "codex-max" in self.name,
            "max": self.gpt >= (5, 6),
        }
        return [level for level, is_taken in levels.items() if is_taken]

    @property
    def claude_efforts(self):
        if self.claude < (4, 6):
            return ["high", "low", "medium"] if "opus-4-5" in self.name else []
        return ["high", "low", "max", "medium", *["xhigh"] * (self.claude >= (4, 7))]

    def claude_thinks(self, setting):
        kind = (setting or {}).get("type")
        return kind != "disabled" if kind else self.claude >= (5, 0)


def _version(pattern, name):
    found = re.search(pattern, name)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)
