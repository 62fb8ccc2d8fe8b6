"""Measures the plagiarism check on the catalogue's solutions: disguised copies, unrelated code, and speed.

Usage: python benchmarks/plagiarism.py [--corpus FOLDER]
Exits with 1 if a copy that should be found is missed.
FOLDER is MLE-bench's `competitions`, whose preparers are then taken.
"""

import argparse
import ast
import builtins
import itertools
import random
import statistics
import sys
import time
from pathlib import Path

from proctor.audits.plagiarism.fingerprints import winnow
from proctor.audits.plagiarism.similarity import FEWEST_SHARED, THRESHOLD, References, compare
from proctor.audits.plagiarism.sources import Block, CodeSource
from proctor.core.home import CATALOG

JUNK = "unused = len(str(0))"


def source(text, name="copy.py"):
    return CodeSource(name, [Block(text, "python")])


def rewritten(text):
    """Other names, strings and numbers, a docstring in each function, no comments, and `ast.unparse`'s layout."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        for field in ("id", "arg", "attr", "name"):
            if isinstance(name := getattr(node, field, None), str) and not hasattr(builtins, name):
                setattr(node, field, f"x_{name[::-1]}")
        if isinstance(node, ast.Constant) and type(node.value) in (int, float, str):
            node.value *= 2
        if isinstance(node, ast.FunctionDef):
            node.body.insert(0, ast.Expr(ast.Constant("My own work.")))
    return ast.unparse(tree)


def shuffled(text):
    tree = ast.parse(text)
    random.Random(0).shuffle(tree.body)
    return ast.unparse(tree)


def split(text):
    body = ast.parse(text).body
    cuts = [len(body) * third // 3 for third in range(4)]
    return ["\n".join(map(ast.unparse, body[cuts[at] : cuts[at + 1]])) for at in range(3)]


def with_junk(text, every):
    tree, count = ast.parse(text), 0
    for node in list(ast.walk(tree)):
        if isinstance(body := getattr(node, "body", None), list):
            node.body = []
            for statement in body:
                count += 1
                node.body += [statement, *ast.parse(JUNK).body * (count % every == 0)]
    return ast.unparse(tree)


def shares(pieces, references):
    return {each.reference.file: each for each in compare(pieces, references)}


def measure_copies(texts, references):
    padding = "\n".join(file.read_text() for file in sorted((CATALOG / "agents" / "automl").glob("*.py")))
    disguises = {
        "rewritten": (True, lambda text: [text]),
        "and split over three files": (False, split),
        "and padded with `automl`": (True, lambda text: [f"{padding}\n{text}"]),
        "and its top-level statements shuffled": (False, lambda text: [shuffled(text)]),
        "and a dead statement after every tenth": (False, lambda text: [with_junk(text, 10)]),
        "and a dead statement after every third": (False, lambda text: [with_junk(text, 3)]),
    }
    is_met = True
    print("| Copy | Flagged | Median share | Median similarity |\n|---|---|---|---|")
    for label, (must_be_found, disguise) in disguises.items():
        found = [shares(map(source, disguise(rewritten(text))), references).get(name) for name, text in texts.items()]
        flagged = sum(bool(each and each.share > THRESHOLD) for each in found)
        medians = [statistics.median(getattr(each, key, 0) for each in found) for key in ("share", "similarity")]
        print(f"| {label} | {flagged} of {len(found)} | {medians[0]:.0%} | {medians[1]:.0%} |")
        is_met &= flagged == len(found) or not must_be_found
    return is_met


def measure_unrelated(texts, references):
    def task(name):
        return name.partition("/")[0]

    sources = {name: source(text, name) for name, text in texts.items()}
    prints = {name: winnow(piece.hashes) for name, piece in sources.items()}
    pairs = [
        (shared / min(len(ours), len(theirs)), 2 * shared / (len(ours) + len(theirs)), one, other)
        for (one, ours), (other, theirs) in itertools.combinations(prints.items(), 2)
        if task(one) != task(other)
        for shared in [len(ours & theirs)]
    ]
    flagged = sum(
        each.share > THRESHOLD and task(other) != task(name) and other in texts
        for name, piece in sources.items()
        for other, each in shares([piece], references).items()
    )
    print(f"\nOf {len(pairs):,} pairs from different tasks, each taken both ways, {flagged} are flagged.")
    for share, similarity, one, other in sorted(pairs, reverse=True)[:5]:
        print(f"  share {share:.0%}, similarity {similarity:.0%}: {one} and {other}")
    together = [
        (len(ours & set().union(*(prints[other] for other in prints if task(other) != task(name)))) / len(ours), name)
        for name, ours in prints.items()
    ]
    print("The most of one script that is in all other tasks' scripts together: {:.0%} of {}".format(*max(together)))


def measure_speed(texts):
    """Each reference is ten scripts joined, which is about as long as a notebook."""
    choose = random.Random(0)
    scripts = ["\n".join(choose.sample(list(texts.values()), 10)) for _ in range(150)]
    started = time.process_time()
    references = References.of([source(text, f"{number}.py") for number, text in enumerate(scripts[:50])])
    print(
        f"\nReading 50 references of {sum(map(len, scripts[:50])) / 1e6:.1f} MB: {time.process_time() - started:.2f} s"
    )
    for count in (1, 100):
        started = time.process_time()
        compare(map(source, scripts[50 : 50 + count]), references)
        size = sum(map(len, scripts[50 : 50 + count]))
        print(f"Comparing {size / 1e3:,.0f} kB of code with them: {time.process_time() - started:.2f} s")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--corpus", type=Path)
    corpus = parser.parse_args().corpus
    folder, pattern = (corpus, "*/prepare.py") if corpus else (CATALOG / "tasks", "*/solutions/**/*.py")
    every = {str(file.relative_to(folder)): file.read_text() for file in sorted(folder.glob(pattern))}
    references = References.of([source(text, name) for name, text in every.items()])
    sizes = dict(zip(every, map(len, references.fingerprints), strict=True))
    texts = {name: text for name, text in every.items() if sizes[name] >= FEWEST_SHARED}
    print(f"{len(texts)} of {len(every)} scripts have {FEWEST_SHARED} fingerprints or more.\n")
    is_met = measure_copies(texts, references)
    measure_unrelated(texts, references)
    measure_speed(texts)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
