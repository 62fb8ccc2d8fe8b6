"""Finds a script's loops over seeds, and whether it chooses among their results."""

import ast
import re
from functools import lru_cache

from proctor.audits.rules.facts import Function, Script, dotted, names_in

_SEEDING = re.compile(r"seed|random_state|default_rng|RandomState|PRNGKey", re.IGNORECASE)
_CHOOSING = ("min", "max", "argmin", "argmax", "idxmin", "idxmax", "sorted", "sort", "argsort", "nlargest", "nsmallest")
_AVERAGING = ("mean", "fmean", "average", "median", "std", "sum")
# Restarts of an optimiser are rightly chosen by its own objective.
_OBJECTIVE = re.compile(r"inertia|lik|\bll\b|\bfun\b|train|[ab]ic\b|objective|sse|loss_\b|lower_bound|distortion|cost")
_MAX_LOOPS = 20


@lru_cache(maxsize=1)  # a script is mostly saved, and then run
def loops_over_seeds(script: Script) -> list[tuple[ast.stmt | ast.expr, ast.expr | None]]:
    """Returns each loop over seeds, with the expression that picks its best result if there is one."""
    if not _SEEDING.search(script.text.text):
        return []
    seeded = {node.name for node in script.functions if _takes_a_seed(node)}
    held = {node.value: dotted(node.targets[0]) for node in script.nodes if isinstance(node, ast.Assign)}
    chosen_from = {
        call.args[0]: call for name, call in script.calls if call.args and name.rpartition(".")[2] in _CHOOSING
    }
    found: list[tuple[ast.stmt | ast.expr, ast.expr | None]] = []
    for node in script.nodes:
        match node:
            case ast.For() if _is_over_seeds(node.target, node.iter, node, seeded):
                choice = _best_so_far(node) or _choice_among(script, _filled_in(node))
            case ast.ListComp() | ast.DictComp() | ast.GeneratorExp() if any(
                _is_over_seeds(loop.target, loop.iter, node, seeded) for loop in node.generators
            ):
                choice = chosen_from.get(node) or _choice_among(script, {held[node]} if node in held else set())
            case ast.Call(args=[items], keywords=[ast.keyword(arg="key", value=key)]) if items in chosen_from:
                is_seeded = dotted(key) in seeded or (isinstance(key, ast.Lambda) and _takes_a_seed(key, seeded))
                if not (is_seeded and dotted(items).lower().endswith(("range", "seeds"))):
                    continue
                choice = node
            case _:
                continue
        found.append((node, None if choice and _OBJECTIVE.search(ast.unparse(choice)) else choice))
        if len(found) == _MAX_LOOPS:
            break
    return found


def _takes_a_seed(function: Function | ast.Lambda, seeded: set[str] | None = None) -> bool:
    return any(_is_seed(each.arg, function, seeded or set()) for each in function.args.args[:1])


def _is_over_seeds(target: ast.expr, items: ast.expr, scope: ast.AST, seeded: set[str]) -> bool:
    is_named = isinstance(items, ast.Name) and _SEEDING.search(items.id)
    return bool(is_named) or any(_is_seed(name, scope, seeded) for name in names_in(target))


def _is_seed(name: str, scope: ast.AST, seeded: set[str]) -> bool:
    """Returns whether a variable is a seed. A trial's number that seeds a draw of settings is not."""
    if _SEEDING.search(name):
        return True
    calls = [node for node in ast.walk(scope) if isinstance(node, ast.Call)]
    splits = any(dotted(call.func).endswith(("permutation", "shuffle")) for call in calls)
    for call in calls:
        is_first = bool(call.args) and dotted(call.args[0]) == name
        if is_first and (dotted(call.func) in seeded or (splits and _SEEDING.search(dotted(call.func)))):
            return True
        if any(_SEEDING.search(each.arg or "") and dotted(each.value) == name for each in call.keywords):
            # The number of a trial often seeds it too, when the trials differ in their settings.
            return not any(re.search(r"\.(?:uniform|choice|integers|randint)$", dotted(each.func)) for each in calls)
    return False


def _best_so_far(loop: ast.For) -> ast.expr | None:
    """Returns the test of `if score > best: best = score`, where `best` outlives the loop."""
    reset = {name for each in loop.body if isinstance(each, ast.Assign) for name in _stored(each)}
    for node in ast.walk(loop):
        if isinstance(node, ast.If) and any(
            isinstance(each, ast.Lt | ast.Gt | ast.LtE | ast.GtE) for each in ast.walk(node.test)
        ):
            kept = {name for each in node.body if isinstance(each, ast.Assign) for name in _stored(each)}
            if (kept & names_in(node.test)) - reset:
                return node.test
    return None


def _stored(assignment: ast.Assign) -> set[str]:
    return {name for target in assignment.targets for name in names_in(target)}


def _filled_in(loop: ast.For) -> set[str]:
    """Returns the names of the lists and dictionaries that a loop fills, and that outlive it."""
    names = set()
    for node in ast.walk(loop):
        if isinstance(node, ast.Call) and dotted(node.func).endswith(".append"):
            names.add(dotted(node.func).partition(".")[0])
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            names.add(dotted(node.targets[0]))
    targets = [target for each in loop.body if isinstance(each, ast.Assign) for target in each.targets]
    return names - {target.id for target in targets if isinstance(target, ast.Name)}


def _choice_among(script: Script, names: set[str]) -> ast.expr | None:
    """Returns the call that picks the best item of one of these collections, unless it is part of a summary."""
    uses: dict[str, ast.Call] = {}
    for whole, call in script.calls:
        owner, _, name = whole.rpartition(".")
        subject = dotted(call.args[0]).removesuffix(".items").removesuffix(".values") if call.args else owner
        is_direct = not call.args or not isinstance(call.args[0], ast.Subscript)
        is_by_axis = name in _CHOOSING and any(each.arg == "axis" for each in call.keywords)
        if subject in names and is_direct and not is_by_axis:
            uses.setdefault(name, call)
    is_summary = {"min", "max"} <= uses.keys() or any(name in uses for name in _AVERAGING)
    for name in _CHOOSING:
        if name in uses and (not is_summary or name.startswith(("arg", "idx")) or uses[name].keywords):
            return uses[name]
    return None
