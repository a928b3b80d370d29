"""The variables of one shell, and how they merge where its branches meet again."""

from collections import ChainMap

from msgspec import structs

from nodetriage.facts.document import Quote
from nodetriage.facts.job import Job, Variable
from nodetriage.parse.job.arguments import set_variable
from nodetriage.parse.job.choices import MAX_OPTIONS, UNKNOWN, choice


class Scope:
    """A shell's variables. `known` has all of them, and `job` has the exported ones that concern a job."""

    def __init__(self, job: Job, known: ChainMap[str, str] | None = None) -> None:
        self.job = job
        self.known = ChainMap({name: _text(each) for name, each in job.variables.items()}) if known is None else known
        self.local: dict[str, Quote] = {}
        self.exports_all = True
        self.is_optional = False  # the commands in this scope may not run at all
        self.has_left = False

    def inner(self, is_optional: bool = False) -> "Scope":
        """Return a child scope, whose assignments do not affect this one."""
        inner = Scope(structs.replace(self.job, variables=dict(self.job.variables)), self.known.new_child())
        inner.local, inner.exports_all = self.local, self.exports_all
        inner.is_optional = self.is_optional or is_optional
        return inner

    def assign(self, name: str, value: str, quote: Quote, exported: bool) -> None:
        self.known[name] = value
        if exported or self.exports_all or name in self.job.variables:
            self.local.pop(name, None)
            set_variable(self.job, name, value, quote)
            if self.is_optional and name in self.job.variables:
                self.job.variables[name] = structs.replace(self.job.variables[name], is_optional=True)
        else:
            self.local[name] = quote

    def unset(self, name: str) -> None:
        self.known[name] = ""
        self.job.variables.pop(name, None)

    def arm(self, tested: set[str]) -> "Scope":
        """Return the scope of a branch. Its condition is not evaluated, so a tested variable may have another value."""
        arm = self.inner(is_optional=True)
        doubted = {name: choice([self.known[name], UNKNOWN]) for name in tested if name in self.known}
        arm.known = self.known.new_child(doubted).new_child()
        return arm

    def meet(self, arms: list["Scope"], has_default: bool) -> None:
        """Merge the branches into this scope.

        A branch that ends the script counts only for the variables that it set.
        """
        ways = arms if has_default else [*arms, self.inner()]
        for name in dict.fromkeys(name for arm in arms for name in arm.known.maps[0]):
            reaching = [way for way in ways if not way.has_left or name in way.known.maps[0]]
            earlier = self.known.get(name, UNKNOWN)
            self.known[name] = choice(way.known.maps[0].get(name, earlier) for way in reaching)
            if merged := _either([way.job.variables.get(name) for way in reaching], self.is_optional):
                self.job.variables[name] = merged
            else:
                self.job.variables.pop(name, None)
        for limit in ("memlock", "stack"):
            amounts = [getattr(way.job, limit) for way in ways]
            is_agreed = len({amount and amount.bytes for amount in amounts}) == 1
            setattr(self.job, limit, amounts[0] if is_agreed else None)
        self.exports_all |= any(arm.exports_all for arm in arms)


def _text(variable: Variable) -> str:
    return choice([*variable.values, *[UNKNOWN] * variable.is_open])


def _either(variables: list[Variable | None], is_optional: bool) -> Variable | None:
    given = [each for each in variables if each]
    if not given:
        return None
    options = list({option.value: option for each in given for option in each.options}.values())
    is_open = len(given) < len(variables) or len(options) > MAX_OPTIONS or any(each.is_open for each in given)
    if len(options) == 1 and not is_open:
        return structs.replace(options[0], is_optional=is_optional)
    return Variable(given[0].name, None, given[-1].quote, tuple(options[:MAX_OPTIONS]), is_one_of_them=not is_open)
