"""Overload resolution: from a call in the text to its instruction, or to why it has none."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self, TypeAlias

from ascend_lang.emulator.ir import calls, ctype
from ascend_lang.emulator.ir.calls import CallError, CallSite, CodeContext, ResolvedCall
from ascend_lang.emulator.numerics.elements import S4
from ascend_lang.emulator.ops import signature, vendor
from ascend_lang.emulator.ops.costs import Cost
from ascend_lang.hardware.dtypes import ElementType

Run: TypeAlias = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Instruction:
    """A call that is ready to run.

    `run(machine, *operands)` takes the operands that it reads, in order, and changes none of
    them. It returns those that it writes, then the call's result: a tuple if there are several.
    """

    run: Run
    # The cost of each of the chip's instructions that the vendor's library makes of the call.
    # Each reads the one before in its chain. Only calls in SIMD functions have steps.
    steps: tuple[Cost, ...] = ()
    name: str = ""  # as `Profile.instructions` counts it: "LoadAlign"
    # Operands whose access is not what the signature says, such as a merging call's `dst`.
    access: Mapping[str, calls.OperandUse] | None = None
    # `run` gives a generator, which yields while it waits for other cores.
    waits: bool = False
    waits_in_block: bool = False  # those cores are all of its own block
    uses_cube: bool = False  # it needs a `cube.unit.BlockCore`
    constant: calls.Known | None = None  # the result of a constexpr call
    counts_loops: bool = False  # see `ResolvedCall`
    chains: int = 1  # the steps are this many independent chains, interleaved

    def uncounted(self) -> Self:
        """The same call inside an emulator-only check, which costs a device nothing."""
        return replace(self, steps=())


NO_EFFECT = Instruction(lambda machine, *operands: None)


@dataclass(frozen=True)
class VendorCall:
    """A call that fits an overload, as the function that builds its instruction sees it."""

    name: str  # unqualified
    arguments: Mapping[str, Any]  # by template parameter
    operands: Mapping[str, calls.Operand]
    access: Mapping[str, calls.OperandUse]  # of each operand, in order

    def __getitem__(self, template_parameter: str) -> Any:
        return self.arguments[template_parameter]

    def refuse(self, reason: str, unsupported: bool = False) -> NoReturn:
        raise CallError(f"`{self.name}` {reason}", unsupported)

    def element(self, allowed: Collection[ElementType] | None = None, of: str = "T") -> ElementType:
        """The element type that a type parameter stands for, which must be among `allowed`."""
        type_ = self.arguments.get(of)
        if not isinstance(type_, ctype.Scalar):
            self.refuse("needs an element type as a template argument")
        if allowed is not None and type_.element not in allowed:
            names = ", ".join(element.c_name for element in allowed)
            self.refuse(f"does not take {type_}; it takes {names}")
        return type_.element

    def choice(self, template_parameter: str, *allowed: str) -> str:
        """An enumerator's name, which must be among `allowed`."""
        value: str = self[template_parameter]
        if value not in allowed:
            self.refuse(f"does not take {value}; it takes {', '.join(allowed)}")
        return value

    def constant(self, operand: str) -> Any:
        """The value of an operand that must be a compile-time constant."""
        value = self.operands[operand].value
        if value is None:
            self.refuse(f"needs a constant for `{operand}`")
        return signature.plain(value)

    def register(self, operand: str) -> ctype.Register:
        type_ = self.operands[operand].type
        assert isinstance(type_, ctype.Register)
        return type_


Build: TypeAlias = Callable[..., Instruction]  # takes a `VendorCall`
Resolve: TypeAlias = Callable[[CallSite], ResolvedCall]


@dataclass(frozen=True)
class Overload:
    signature: str
    build: Build  # for a register call, its docstring is the call's row in the manual
    contexts: tuple[CodeContext, ...]
    partial: bool
    sampled: bool  # a vendor sample runs it, and the emulator reproduces that sample's result


@dataclass(frozen=True)
class Alias:
    """Another name for calls that have overloads. `resolve` is handed the registry's resolver."""

    resolve: Callable[[CallSite, Resolve], ResolvedCall]
    contexts: tuple[CodeContext, ...]


class Table:
    """A family of calls, all in one namespace and for the same kinds of function.

    It is `partial` if the vendor has more overloads of them than are emulated.
    """

    def __init__(self, namespace: str, *contexts: CodeContext, partial: bool = False) -> None:
        self.partial = partial
        self.namespace = namespace
        self.contexts = contexts
        self.entries: list[tuple[str, Overload | Alias]] = []

    def define(
        self, names: str, *signatures: str, sampled: bool = False
    ) -> Callable[[Build], Build]:
        """Register a builder for each of `names`, with each signature (see `signature`)."""

        def register(build: Build) -> Build:
            for name in names.split():
                for text in signatures:
                    overload = Overload(text, build, self.contexts, self.partial, sampled)
                    self.entries.append((self.namespace + name, overload))
            return build

        return register

    def add(self, names: str, signature: str, instruction: Instruction) -> None:
        """Register calls that need no builder, as every use of them is the same instruction."""
        self.define(names, signature)(lambda call: instruction)

    def alias(self, name: str, resolve: Callable[[CallSite, Resolve], ResolvedCall]) -> None:
        self.entries.append((self.namespace + name, Alias(resolve, self.contexts)))


class CallRegistry:
    """The calls of some tables, by full name. The type checker resolves calls through it."""

    def __init__(self, tables: Iterable[Table]) -> None:
        self.entries: dict[str, list[Overload | Alias]] = {}
        for table in tables:
            for name, entry in table.entries:
                self.entries.setdefault(name, []).append(entry)

    def declares(self, name: str) -> bool:
        return name in self.entries

    def resolve(self, site: CallSite) -> ResolvedCall:
        """Choose the form that fits, or raise `CallError`."""
        name = vendor.short_name(site.name)
        entries = self.entries[site.name]
        usable = [entry for entry in entries if site.context in entry.contexts]
        if not usable:
            homes = " or ".join(dict.fromkeys(c.value for e in entries for c in e.contexts))
            raise CallError(f"`{name}` belongs in {homes}, and this is {site.context.value}")
        mismatches = []
        for entry in usable:
            if isinstance(entry, Alias):
                return entry.resolve(site, self.resolve)
            declared = signature.parse(entry.signature)
            if declared.takes(len(site.operands)):
                try:
                    fit = declared.fit(site)
                except signature.Mismatch as mismatch:
                    mismatches.append(mismatch)
                else:
                    return _bind(name, entry.build, declared, fit, site)
        partial = any(isinstance(entry, Overload) and entry.partial for entry in usable)
        if not mismatches:
            reason = f"`{name}` has no emulated form with {len(site.operands)} arguments"
            raise CallError(reason, partial)
        closest = max(mismatches, key=lambda mismatch: mismatch.progress)
        raise CallError(f"in `{name}`, {closest}", partial and closest.is_other_overload)


def _bind(
    name: str, build: Build, declared: signature.Prototype, fit: signature.Fit, site: CallSite
) -> ResolvedCall:
    takes_half_bytes = ctype.Scalar(S4) in fit.arguments.values()
    if takes_half_bytes and site.name not in ("AscendC::Cast", "AscendC::DataCopyPad"):
        raise CallError(f"`{name}` of {S4.c_name} is not emulated", unsupported=True)
    slots = declared.operands[: len(site.operands)]
    operands = {slot.name: operand for slot, operand in zip(slots, site.operands, strict=True)}
    access = {slot.name: slot.access for slot in slots}
    built = build(VendorCall(name, fit.arguments, operands, access))
    access.update(built.access or {})
    is_vector = site.context is CodeContext.SIMD and built.constant is None
    assert built.steps or not is_vector, f"the entry for `{name}` gives no cost"
    steps, type_ = built.steps, fit.arguments.get("T")
    if isinstance(type_, ctype.Scalar):
        steps = tuple(step.for_type(type_.element) for step in steps)
    defaults = [slot.default for slot in declared.operands[len(slots) :]]
    run = (lambda *given: built.run(*given, *defaults)) if defaults else built.run
    instruction = replace(built, run=run, name=name, steps=steps)
    parameters = tuple(map(calls.CallParameter, fit.types, access.values()))
    return ResolvedCall(
        instruction, parameters, fit.result, built.constant, counts_loops=built.counts_loops
    )
