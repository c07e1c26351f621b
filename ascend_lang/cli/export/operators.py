"""A kernel's PyTorch operator, as the fields of the binding's `Signature`."""

from ascend_lang.cli.export.launchers import Launcher
from ascend_lang.cli.host_code import host_expression, host_literal
from ascend_lang.hardware.dtypes import STORAGE_TYPES
from ascend_lang.runtime.formulas import DEVICE_COUNT, DEVICE_INDEX, NUM_CORES, Formula, symbol
from ascend_lang.runtime.parameters import KernelParameter
from ascend_lang.runtime.torch_schema import argument_names, schema
from ascend_lang.templates import literals

# Members of `c10::ScalarType`.
_SCALAR_TYPES = {
    **{"bool": "Bool", "int8": "Char", "int16": "Short", "int32": "Int", "int64": "Long"},
    **{"uint8": "Byte", "uint16": "UInt16", "uint32": "UInt32", "uint64": "UInt64"},
    **{"float16": "Half", "bfloat16": "BFloat16", "float32": "Float"},
    **{name: name.capitalize() for name in ("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu")},
    "float4_e2m1fn": "Float4_e2m1fn_x2",
    **{"int4": "Byte", "hifloat8": "Byte"},
}


class Operator:
    def __init__(self, launcher: Launcher) -> None:
        signature = launcher.signature
        self.launcher, self.name = launcher, launcher.name
        self.schema = self.name + schema(signature)
        self.tensors = [param for param in signature.params if param.is_tensor]
        self.results = [self.tensors.index(signature.params[at]) for at in signature.returned]
        self._scalars = {p: symbol(p.name, p.element) for p in signature.params if not p.is_tensor}
        self.symbols = [NUM_CORES, DEVICE_INDEX, DEVICE_COUNT, *self._scalars.values()]
        self.symbols += signature.dynamic_sizes
        self.needs_no_tensor = not any(p.is_tensor and p.is_used for p in signature.inputs)
        self._passed = list(argument_names(signature))

    def position(self, param: KernelParameter) -> str:
        return str(self._passed.index(param)) if param in self._passed else "NotPassed"

    def scalar_type(self, param: KernelParameter) -> str:
        return _SCALAR_TYPES[param.dtype]

    def takes_bytes(self, param: KernelParameter) -> bool:
        return param.dtype in STORAGE_TYPES

    def expression(self, formula: Formula) -> str:
        symbols = ", ".join(str(self.symbols.index(each)) for each in formula.symbols)
        value = host_expression(formula, lambda each: f"*{self._value(each)}", "Symbolic")
        is_symbol, variable = str(formula.op == "symbol").lower(), " v" * bool(symbols)
        function = f"[](const Values&{variable}) -> Value {{ return {value}; }}"
        return f"{{{literals.string(str(formula))}, {{{symbols}}}, {is_symbol}, {function}}}"

    @property
    def scalars(self) -> list[str]:
        return [
            f"{{{self.symbols.index(each)}, {self.position(param)}, {_default(param)}}}"
            for param, each in self._scalars.items()
        ]

    @property
    def launcher_arguments(self) -> list[str]:
        signature = self.launcher.signature
        sources = [self._scalars.get(p, p) for p in signature.params] + signature.dynamic_sizes
        return [
            f"as<{argument.c_type}>({self._value(source)})"
            if isinstance(source, Formula)
            else f"tensors[{self.tensors.index(source)}]"
            for source, argument in zip(sources, self.launcher.arguments, strict=True)
        ]

    def _value(self, each: Formula) -> str:
        return f"v[{self.symbols.index(each)}]"


def _default(param: KernelParameter) -> str:
    if not param.has_default:
        return "Number()"
    return host_literal(param.checked(param.default), param.element)
