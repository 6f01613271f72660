"""Formulas and terms, written with Python's operators.

Each stands for a node in its model's store, and has a short text for answers to name it by. A run of `+`,
`*`, `&` or `|` is stored only when it is used, as one node, so that Python's `sum` of many terms stays
shallow.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Number
from typing import TYPE_CHECKING, Any, NoReturn, SupportsFloat, TypeAlias, TypeVar, overload

from sumout import _native
from sumout.errors import InvalidInputError

if TYPE_CHECKING:
    from sumout._core import Core

LONGEST_TEXT = 200

# How tightly each operator binds, as in the model language.
ATOM = 10
LEVELS = {"<->": 1, "->": 2, "or": 3, "and": 4, "not": 5, "+": 7, "*": 8, "^": 9}
COMPARISON = 6

Kind = TypeVar("Kind", bound="Expression")


class Expression:
    """A formula or a term of one model."""

    # NumPy's scalars then leave the operators to this class.
    __array_ufunc__ = None

    def __init__(self, model: Core, number: int | None, text: str, level: int = ATOM) -> None:
        self._model, self._stored, self._level = model, number, level
        self._text = text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "..."
        # Until it is stored: an operator, a list that longer runs share, and how much of it is this one's.
        self._run: tuple[str, list[int], int] = ("", [], 0)

    @property
    def _number(self) -> int:
        if self._stored is None:
            operator, operands, length = self._run
            self._stored = _native.apply(self._model._native, operator, operands[:length])
        return self._stored

    def __repr__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return id(self)

    def _within(self, level: int) -> str:
        return self._text if self._level >= level else f"({self._text})"


class Formula(Expression):
    """True or false. Combine formulas with `&`, `|`, `~`, `^`, `implies` and `iff`."""

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"`{self}` has no truth value in Python. Write `a & b` for `a and b`, `a | b` for `a or b`, "
            "`~a` for `not a`, `(0 <= x) & (x <= 1)` for `0 <= x <= 1`, and `sumout.where(a, s, t)` for `if`"
        )

    def __and__(self, other: FormulaLike) -> Formula:
        return _extend(Formula, "and", self, formula(self._model, other))

    def __rand__(self, other: FormulaLike) -> Formula:
        return formula(self._model, other) & self

    def __or__(self, other: FormulaLike) -> Formula:
        return _extend(Formula, "or", self, formula(self._model, other))

    def __ror__(self, other: FormulaLike) -> Formula:
        return formula(self._model, other) | self

    def __invert__(self) -> Formula:
        return _apply(Formula, "not", [self], f"not {self._within(LEVELS['not'])}", LEVELS["not"])

    def implies(self, conclusion: FormulaLike) -> Formula:
        """False only where this holds and the conclusion does not."""
        return _infix(Formula, "->", self, formula(self._model, conclusion))

    def iff(self, other: FormulaLike) -> Formula:
        """True where both hold, or neither. `==` is the same."""
        return _infix(Formula, "<->", self, formula(self._model, other))

    def __eq__(self, other: FormulaLike) -> Formula:  # type: ignore[override]
        return self.iff(other)

    def __ne__(self, other: FormulaLike) -> Formula:  # type: ignore[override]
        return ~self.iff(other)

    __xor__ = __rxor__ = __ne__
    __hash__ = Expression.__hash__


class Term(Expression):
    """A number that depends on variables. Terms take `+ - * / **`, `abs` and comparisons."""

    def __bool__(self) -> NoReturn:
        raise TypeError(f"`{self}` has no truth value in Python; compare it, as in `{self} != 0`")

    def __add__(self, other: TermLike) -> Term:
        return _extend(Term, "+", self, term(self._model, other))

    def __radd__(self, other: TermLike) -> Term:
        # Python's `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else term(self._model, other) + self

    def __neg__(self) -> Term:
        return _apply(Term, "-", [self], f"-{self._within(LEVELS['^'])}", LEVELS["*"])

    def __pos__(self) -> Term:
        return self

    def __sub__(self, other: TermLike) -> Term:
        other = term(self._model, other)
        return _extend(Term, "+", self, -other, f"- {other._within(LEVELS['*'])}")

    def __rsub__(self, other: TermLike) -> Term:
        return term(self._model, other) - self

    def __mul__(self, other: TermLike) -> Term:
        return _extend(Term, "*", self, term(self._model, other))

    def __rmul__(self, other: TermLike) -> Term:
        return term(self._model, other) * self

    def __truediv__(self, other: TermLike) -> Term:
        other = term(self._model, other)
        return _extend(Term, "*", self, _apply(Term, "/", [other], ""), f"/ {other._within(LEVELS['^'])}")

    def __rtruediv__(self, other: TermLike) -> Term:
        return term(self._model, other) / self

    def __pow__(self, exponent: int) -> Term:
        return _infix(Term, "^", self, term(self._model, exponent))

    def __abs__(self) -> Term:
        return _call("abs", [self])

    def __lt__(self, other: TermLike) -> Formula:
        return _compare("<", self, other)

    def __le__(self, other: TermLike) -> Formula:
        return _compare("<=", self, other)

    def __gt__(self, other: TermLike) -> Formula:
        return _compare(">", self, other)

    def __ge__(self, other: TermLike) -> Formula:
        return _compare(">=", self, other)

    def __eq__(self, other: TermLike) -> Formula:  # type: ignore[override]
        return _compare("==", self, other)

    def __ne__(self, other: TermLike) -> Formula:  # type: ignore[override]
        return ~(self == other)

    def __and__(self, other: NoReturn) -> NoReturn:
        raise TypeError(_not_a_formula(self))

    def __xor__(self, other: NoReturn) -> NoReturn:
        raise TypeError(f"write `{self} ** {other}` for a power")

    __rand__ = __or__ = __ror__ = __and__
    __hash__ = Expression.__hash__


#: Text is in the model language. A float is its shortest decimal, so 0.1 is 1/10.
TermLike: TypeAlias = Term | SupportsFloat | str
FormulaLike: TypeAlias = Formula | bool | str


def _not_a_formula(value: object) -> str:
    if states := getattr(value, "states", None):
        return f"expected a formula; compare `{value}` with a state, as in `{value} == {states[0]!r}`"
    return (
        f"expected a formula, found `{value!r}`. `&` and `|` bind more tightly than comparisons do, "
        "so those need brackets: `(x < 1) & (color == 'red')`"
    )


def _own(model: Core, value: Kind) -> Kind:
    if value._model is not model:
        raise InvalidInputError(f"`{value}` belongs to another model")
    return value


def _is_truth(value: object) -> bool:
    return isinstance(value, bool) or getattr(value, "dtype", None) == "bool"


def formula(model: Core, value: object) -> Formula:
    """Something as a formula of this model."""
    if isinstance(value, Formula):
        return _own(model, value)
    if isinstance(value, str):
        return Formula(model, _native.parse(model._native, value, True), value, 0)
    if _is_truth(value):
        return Formula(model, _native.leaf(model._native, "truth", value), str(value).lower())
    raise TypeError(_not_a_formula(value))


def term(model: Core, value: object) -> Term:
    """Something as a term of this model."""
    if isinstance(value, Term):
        return _own(model, value)
    if isinstance(value, str):
        return Term(model, _native.parse(model._native, value, False), value, 0)
    if isinstance(value, Number) and not _is_truth(value):
        level = LEVELS["*"] if "/" in str(value) or str(value).startswith("-") else ATOM
        return Term(model, _native.leaf(model._native, "number", value), str(value), level)
    raise TypeError(
        f"expected a term, found `{value!r}`; `sumout.where(F, 1, 0)` makes a number of a formula"
    )


def _apply(kind: type[Kind], operator: str, operands: list[Any], text: str, level: int = ATOM) -> Kind:
    model = operands[0]._model
    return kind(model, _native.apply(model._native, operator, [own._number for own in operands]), text, level)


def _infix(kind: type[Kind], operator: str, left: Expression, right: Expression) -> Kind:
    level = LEVELS.get(operator, COMPARISON)
    text = f"{left._within(level + 1)} {operator} {right._within(level + 1)}"
    return _apply(kind, operator, [left, right], text, level)


def _is_infinity(value: object, sign: int) -> bool:
    return isinstance(value, Number) and value == sign * math.inf  # type: ignore[comparison-overlap]


def _compare(operator: str, left: Term, right: object) -> Formula:
    """Terms are finite, so a comparison with an infinity is always true or always false."""
    for sign, holding in ((1, ("<", "<=")), (-1, (">", ">="))):
        if _is_infinity(right, sign):
            truth = formula(left._model, operator in holding)._number
            return Formula(
                left._model, truth, f"{left._within(COMPARISON + 1)} {operator} {right}", COMPARISON
            )
    return _infix(Formula, operator, left, term(left._model, right))


def _extend(kind: type[Kind], operator: str, left: Kind, right: Kind, tail: str = "") -> Kind:
    level, last = LEVELS[operator], right._number
    run, operands, length = left._run
    if left._stored is not None or run != operator:
        operands = [left._number]
    elif len(operands) > length:
        operands = operands[:length]
    operands.append(last)
    tail = tail or f"{operator} {right._within(level)}"
    whole = kind(left._model, None, f"{left._within(level)} {tail}", level)
    whole._run = (operator, operands, len(operands))
    return whole


def _model_of(values: Iterable[object]) -> Core:
    for value in values:
        if isinstance(value, Expression):
            return value._model
    raise TypeError("expected a variable, a term or a formula among the arguments")


def _call(function: str, arguments: list[Any]) -> Term:
    model = _model_of(arguments)
    terms = [term(model, argument) for argument in arguments]
    return _apply(Term, function, terms, f"{function}({', '.join(map(repr, terms[:LONGEST_TEXT]))})")


def exp(power: Term) -> Term:
    """e to the power of a term."""
    return _call("exp", [power])


def normal(value: TermLike, mean: TermLike, deviation: TermLike) -> Term:
    """The normal density at a value."""
    return _call("normal", [value, mean, deviation])


def minimum(*terms: TermLike) -> Term:
    """The least of some terms."""
    return _call("min", [own for own in terms if not _is_infinity(own, 1)])


def maximum(*terms: TermLike) -> Term:
    """The greatest of some terms."""
    return _call("max", [own for own in terms if not _is_infinity(own, -1)])


@overload
def where(condition: Formula, then: Formula, otherwise: FormulaLike) -> Formula: ...
@overload
def where(condition: Formula, then: TermLike, otherwise: TermLike) -> Term: ...
def where(condition: Formula, then: object, otherwise: object) -> Formula | Term:
    """`then` where the condition holds, and `otherwise` elsewhere: two terms, or two formulas."""
    model = _model_of([condition, then, otherwise])
    is_formula = any(isinstance(own, Formula) or _is_truth(own) for own in (then, otherwise))
    convert = formula if is_formula else term
    operands = [formula(model, condition), convert(model, then), convert(model, otherwise)]
    text = "if {} then {} else {}".format(*(own._within(1) for own in operands))
    return _apply(Formula, "if", operands, text, 0) if is_formula else _apply(Term, "if", operands, text, 0)


def all_of(formulas: Iterable[FormulaLike]) -> Formula:
    """The conjunction of one formula or more."""
    return _join("and", list(formulas))


def any_of(formulas: Iterable[FormulaLike]) -> Formula:
    """The disjunction of one formula or more."""
    return _join("or", list(formulas))


def _join(operator: str, values: list[FormulaLike]) -> Formula:
    model, level = _model_of(values), LEVELS[operator]
    formulas = [formula(model, value) for value in values]
    text = f" {operator} ".join(own._within(level) for own in formulas[:LONGEST_TEXT])
    return _apply(Formula, operator, formulas, text, level)
