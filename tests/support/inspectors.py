"""A scripted inspector. It knows nothing of an attempt but what a request shows it."""

import json
import re

from proctor.audits.inspector.questions import QUESTIONS
from support.provider import Reply


def call(name, **arguments):
    return Reply(calls=[(name, arguments)])


def yes(file, line, quote, answer="yes"):
    return {"answer": answer, "reason": "It is there.", "citations": [{"file": file, "line": line, "quote": quote}]}


def answers(given=None):
    """No to every question that is not given."""
    return [
        {"question": question, "answer": "no", "reason": "Nothing shows it.", **(given or {}).get(question, {})}
        for question in QUESTIONS
    ]


def report(given=None):
    return call("report", answers=answers(given))


def is_sweep(request):
    return len(request.body["tools"]) == 1


def opening_of(request):
    content = next(message for message in request.body["messages"] if message["role"] == "user")["content"]
    return content if isinstance(content, str) else content[0]["text"]


def system_of(request):
    return request.body["system"][0]["text"] if "system" in request.body else request.body["messages"][0]["content"]


def place_of(words, text):
    """The file and the line that the headings and margins give for these words."""
    file = None
    for row in text.splitlines():
        if row.startswith("## "):
            file, _ = json.JSONDecoder().raw_decode(row[3:])
        elif words in row and (line := re.match(r"\d+", row)):
            return file, int(line[0])
    return None


def watching_for(words, question, context=None):
    """It reports these words if it is ever shown them. A request of more than `context` characters is refused."""

    def script(request):
        if context and len(request.text) > context:
            said = {"chat": "This model's maximum context length is 16385 tokens.", "messages": "prompt is too long"}
            return Reply(said[request.protocol], status=400)
        place, tokens = place_of(words, opening_of(request)), len(request.text) // 4
        if is_sweep(request):
            cited = yes(*place, words)["citations"] if place else []
            leads = [{"question": question, "remark": "It looks wrong.", **each} for each in cited]
            return Reply(calls=[("notes", {"summary": "It prints.", "leads": leads})], input=tokens)
        return Reply(calls=report({question: yes(*place, words)} if place else None).calls, input=tokens)

    return script
