"""A kernel's C launcher, in the pieces that the templates put together."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ascend_lang.cli.errors import UserError, arguments_checked
from ascend_lang.cli.host_code import formula_type, host_expression
from ascend_lang.emulator.program import Parameter
from ascend_lang.hardware.dtypes import F32, S32, S64, ElementType
from ascend_lang.runtime.formulas import DEVICE_COUNT, DEVICE_INDEX, NUM_CORES, Formula
from ascend_lang.runtime.kernel import Kernel, internals
from ascend_lang.runtime.parameters import KernelParameter
from ascend_lang.templates import literals
from ascend_lang.templates.identifiers import identifier, is_reserved

# The launcher's variables for what the device gives.
_PLACE = {NUM_CORES: "cores", DEVICE_INDEX: "mesh.place.device", DEVICE_COUNT: "mesh.place.devices"}
# The launcher's own first parameter, and macros of C's headers.
_TAKEN = frozenset({"stream", "I", "complex", "imaginary", "noreturn"})


class Argument(NamedTuple):
    """A parameter of the launcher, after its stream."""

    name: str  # in the header
    c_type: str
    comment: str

    @property
    def variable(self) -> str:
        """Its name in the definition, where the vendor's macros are in scope."""
        return f"arg_{self.name}"


class _EntryArgument(NamedTuple):
    """A parameter of the entry point. Its value goes through the function that has `<<<...>>>`."""

    element: ElementType
    is_pointer: bool
    value: str

    @property
    def host_type(self) -> str:
        if self.is_pointer:
            return "const void*"
        return "uint16_t" if _is_narrow_float(self.element) else self.element.c_name

    def converted(self, variable: str) -> str:
        if self.is_pointer:
            return f"Host::pointer_to<{self.element.c_name}>({variable})"
        if _is_narrow_float(self.element):
            return f"Host::from_bits<{self.element.c_name}>({variable})"
        return variable


class Launcher:
    def __init__(self, kernel: Kernel) -> None:
        self.signature, program = internals(kernel)
        with arguments_checked():
            self.signature.refuse_addresses("be exported")
        self.name, self.source = kernel.name, kernel.source
        self.is_mesh = self.signature.windows is not None
        self._windows = [self.signature.params[at] for at in self.signature.windows or ()]
        self._results = [self.signature.params[at] for at in self.signature.returned]
        self._arguments: dict[str, Argument] = {}  # by the name of the parameter or size
        for param in self.signature.params:
            self._add(param.name, self._c_type(param), self._description(param))
        for size in self.signature.dynamic_sizes:
            self._add(size.value, size.element.c_name, "a dynamic size")
        self._entry = self._entry_arguments()
        for window in self._windows:
            if DEVICE_INDEX in window.symbols:
                raise UserError(f"the window `{window.name}` must have one shape on every device")
        if self.name not in program.kernels or not self._fits(program.parameters(self.name)):
            raise UserError(f"`{self.name}` must take what it took before its text was edited")

    @property
    def arguments(self) -> list[Argument]:
        return list(self._arguments.values())

    @property
    def own_results(self) -> list[int]:
        """The positions of the results that only this device's blocks can write."""
        return [at for at in self.signature.returned if at not in (self.signature.windows or ())]

    def variable(self, param: KernelParameter) -> str:
        return self._arguments[param.name].variable

    def tensor(self, param: KernelParameter) -> str:
        return f"tensor_{self._arguments[param.name].name}"

    def tensors(self, positions: Iterable[int]) -> str:
        return ", ".join(self.tensor(self.signature.params[at]) for at in positions)

    def may_be_null(self, param: KernelParameter) -> bool:
        return param in self._windows or not param.is_used

    def has_free_strides(self, param: KernelParameter) -> bool:
        """Whether the caller chooses a stride of a tensor in use, and no shape settles it."""
        axes = (axis for each in self.signature.params for axis in each.shape)
        free = set(self.signature.dynamic_sizes) - {each for axis in axes for each in axis.symbols}
        return param.is_used and any(free & set(stride.symbols) for stride in param.strides)

    def with_text(self, formula: Formula) -> str:
        """Two arguments: the value of `formula`, and its text for messages."""
        return f"{host_expression(formula, self._spelled)}, {literals.string(str(formula))}"

    def count(self, formula: Formula) -> str:
        if formula.op == "constant" and formula.value >= 0:
            return str(formula.value)
        return f"Launch::count({self.with_text(formula)})"

    def counts(self, formulas: Sequence[Formula]) -> str:
        return f"{{{', '.join(map(self.count, formulas))}}}"

    def start_name(self, project: str) -> str:
        return f"Start_{project}_{self.name}"

    def start_declaration(self, project: str) -> str:
        rest = "".join(f", {each.host_type} Arg{at}" for at, each in enumerate(self._entry))
        return f"{self.start_name(project)}(uint32_t Blocks, void* Stream{rest})"

    @property
    def start_arguments(self) -> list[str]:
        return [each.value for each in self._entry]

    @property
    def entry_arguments(self) -> list[str]:
        return [each.converted(f"Arg{at}") for at, each in enumerate(self._entry)]

    def _add(self, users_name: str, c_type: str, description: str) -> None:
        name = identifier(users_name).rstrip("_")
        name = f"the_{name}" if is_reserved(name) or name in _TAKEN else name
        while any(name == each.name for each in self._arguments.values()):
            name += "x"
        comment = description if name == users_name else f"{users_name}: {description}"
        self._arguments[users_name] = Argument(name, c_type, literals.comment_text(comment))

    def _c_type(self, param: KernelParameter) -> str:
        if not param.is_tensor:
            return "double" if _is_narrow_float(param.element) else param.element.c_name
        is_written = param.is_written or param in (*self._results, *self._windows)
        return "void*" if is_written else "const void*"

    def _description(self, param: KernelParameter) -> str:
        shape, strides = (", ".join(map(str, axes)) for axes in (param.shape, param.strides))
        facts = {
            f"{param.dtype}{f'[{shape}]' * param.is_tensor}": True,
            f"strides ({strides})": bool(strides),
            "a window": param in self._windows,
            "a result": param in self._results,
            "written in place": param.is_written and param in self.signature.inputs,
            "may be NULL": param.is_tensor and self.may_be_null(param),
            f"{param.default} by default in Python": param.has_default and not param.is_tensor,
        }
        return ", ".join(fact for fact, holds in facts.items() if holds)

    def _spelled(self, symbol: Formula) -> str:
        if symbol in _PLACE:
            return _PLACE[symbol]
        variable = self._arguments[symbol.value].variable
        if _is_narrow_float(symbol.element):
            return f"Formula::Cast<{formula_type(symbol.element)}>({variable})"
        return variable

    def _entry_arguments(self) -> list[_EntryArgument]:
        found = []
        for param in self.signature.params:
            value = self.variable(param)
            if param in self._windows:
                value = f"windows[{self._windows.index(param)}]"
            elif not param.is_tensor and _is_narrow_float(param.element):
                value = f"{formula_type(param.element)}::bits({value})"
            found.append(_EntryArgument(param.element, param.is_tensor, value))
        if self.is_mesh:  # in the order of `MESH_PARAMETERS`
            found += [
                _EntryArgument(S64, True, "mesh.flags()"),
                _EntryArgument(S64, True, "mesh.peers()"),
                _EntryArgument(S32, False, _PLACE[DEVICE_INDEX]),
                _EntryArgument(S32, False, _PLACE[DEVICE_COUNT]),
                _EntryArgument(S64, False, "mesh.epoch()"),
            ]
        sizes = self.signature.sizes
        return found + [_EntryArgument(size.element, False, self._spelled(size)) for size in sizes]

    def _fits(self, declared: Mapping[str, Parameter]) -> bool:
        """Edited text may take other parameters, and C++ would convert a scalar silently."""
        wanted = [(each.is_pointer, each.element.numpy) for each in self._entry]
        return wanted == [(each.is_pointer, each.dtype) for each in declared.values()]


def _is_narrow_float(element: ElementType) -> bool:
    return element.is_float and element is not F32
