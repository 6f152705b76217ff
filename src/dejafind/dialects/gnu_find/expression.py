"""Compiles find's operators and primaries to steps.

Each step names the next if it is true, and if it is false.
Nothing here recurses, so parentheses may nest to any depth.
"""

from dejafind import _native
from dejafind.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.dialects.gnu_find.running import Action

_FREE = (_native.OP_TRUE, _native.OP_NAME, _native.OP_PATH, _native.OP_REGEX)
_AND, _OR = ("-a", "-and"), ("-o", "-or")
_NOT, _BINARY = ("!", "-not"), (*_AND, *_OR, ",")
OPERATORS = ("(", ")", *_NOT, *_BINARY)


class Step:
    """One test or action. native/expression/program.h describes the operations."""

    action: "Action | None" = None
    needs_status = False  # the action is false for a file that cannot be statted

    def __init__(
        self, operation: int, operand: int = 0, low: int = 0, high: int = 0, pattern: bytes = b""
    ) -> None:
        self.fields = operation, operand, low, high, pattern
        self.next: list[Step | None] = [None, None]  # if false, and if true


class Expression:
    """Some steps, of which the first is taken first. Combining two uses them up."""

    def __init__(self, step: Step) -> None:
        self.steps = [step]
        self.exits = [(step, False)], [(step, True)]  # the branches that make it false, and true
        self.is_free = step.fields[0] in _FREE  # it is one test, and needs no system call
        self.has_effects = step.fields[0] in (_native.OP_PRUNE, _native.OP_ACTION)

    def negated(self) -> "Expression":
        """The opposite."""
        self.exits = self.exits[::-1]
        self.is_free = False
        return self

    def then(self, other: "Expression", *results: bool) -> "Expression":
        """Go on to `other` after these results."""
        for result in results:
            for step, branch in self.exits[result]:
                step.next[branch] = other.steps[0]
            self.exits[result].clear()
        self.steps += other.steps
        for mine, theirs in zip(self.exits, other.exits, strict=True):
            mine += theirs
        self.is_free = False
        self.has_effects |= other.has_effects
        return self


def test(operation: int, operand: int = 0, low: int = 0, high: int = 0, pattern: bytes = b"") -> Expression:
    """One step of the kernel's."""
    return Expression(Step(operation, operand, low, high, pattern))


def constant(value: bool) -> Expression:
    """-true or -false."""
    result = test(_native.OP_TRUE)
    result.exits = result.exits if value else result.exits[::-1]
    return result


def call(action: "Action", *, needs_status: bool = False) -> Expression:
    """One step that is taken in Python."""
    step = Step(_native.OP_ACTION)
    step.action, step.needs_status = action, needs_status
    return Expression(step)


def all_of(*parts: Expression) -> Expression:
    """They are joined by -a."""
    return _chain(parts, True)


def any_of(*parts: Expression) -> Expression:
    """They are joined by -o."""
    return _chain(parts, False)


def _chain(parts: "Sequence[Expression]", goes_on_if: bool) -> Expression:
    """As in GNU find, the free tests go first, but pass no effect. That decides which errors are met."""
    ordered: list[Expression] = []
    costly: list[Expression] = []
    for part in parts:
        (ordered if part.is_free else costly).append(part)
        if part.has_effects:
            ordered += costly
            costly.clear()
    first, *rest = ordered + costly
    for part in rest:
        first.then(part, goes_on_if)
    return first


class _Group:
    """What has been read so far inside one pair of parentheses."""

    def __init__(self) -> None:
        self.listed: Expression | None = None  # all before the last comma
        self.alternatives: list[Expression] = []
        self.factors: list[Expression] = []
        self.negations = 0  # of the next factor

    def add(self, factor: Expression) -> None:
        self.factors.append(factor.negated() if self.negations % 2 else factor)
        self.negations = 0

    def end_alternative(self) -> None:
        self.alternatives.append(all_of(*self.factors))
        self.factors = []

    def end_item(self) -> Expression:
        self.end_alternative()
        item, self.alternatives = any_of(*self.alternatives), []
        self.listed = self.listed.then(item, False, True) if self.listed else item
        return self.listed


def combine(tokens: "Sequence[Expression | str]", default: Expression | None) -> Expression:
    """Apply the operators. `default` is the action for the files that pass, if the tokens have none."""
    if default and not tokens:
        return default
    groups, before = [_Group()], "("  # `before` is the operator that awaits an operand, or ""
    for token in tokens:
        group = groups[-1]
        if isinstance(token, Expression):
            group.add(token)
        elif token == "(":
            groups.append(_Group())
        elif token in _NOT:
            group.negations += 1
        elif before:
            raise UsageError(_misplaced(token, before, is_nested=len(groups) > 1))
        elif token == ")":
            if len(groups) == 1:
                raise UsageError("you have too many ')'")
            groups.pop()
            groups[-1].add(group.end_item())
        elif token in _OR:
            group.end_alternative()
        elif token == ",":
            group.end_item()
        before = token if isinstance(token, str) and token != ")" else ""
    if before == "(":
        raise UsageError(
            "invalid expression; expected to find a ')' but didn't see one. "
            "Perhaps you need an extra predicate after '('"
        )
    if before:
        raise UsageError(f"expected an expression after '{before}'" if default else "invalid expression")
    if len(groups) > 1:
        raise UsageError("invalid expression; I was expecting to find a ')' somewhere but did not see one.")
    whole = groups[0].end_item()
    return whole.then(default, True) if default else whole


def _misplaced(operator: str, before: str, *, is_nested: bool) -> str:
    if operator != ")":
        return f"invalid expression; you have used a binary operator '{operator}' with nothing before it."
    if before != "(":
        return f"expected an expression between '{before}' and ')'"
    if is_nested:
        return "invalid expression; empty parentheses are not allowed."
    return "invalid expression: expected expression before closing parentheses ')'."


def numbered(steps: "Sequence[Step]") -> list[tuple[int, int, int, int, bytes, int, int]]:
    """The steps as `_native.Program` takes them."""
    numbers: dict[Step | None, int] = {step: number for number, step in enumerate(steps)}
    numbers[None] = _native.PROGRAM_END
    return [(*step.fields, numbers[step.next[False]], numbers[step.next[True]]) for step in steps]
