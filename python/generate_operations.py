#!/usr/bin/env python3
"""Derives Python's operations from their declarations in include/wootz/ops.hpp.

The build runs this with --bindings. Without that option it rewrites wootz/_operations.pyi, which is checked
in so that type checkers can read the source.

A function keeps its C++ parameters, but for these rules:
- The fields of an options struct become parameters, and `line` is the Python caller's.
- Axes have NumPy's keywords.
- One or two parameters without defaults are positional only, which nanobind dispatches faster.
- A `///` comment is the docstring.
"""

import argparse
import json
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

HEADER = Path(__file__).resolve().parents[1] / "include/wootz/ops.hpp"
STUBS = Path(__file__).resolve().parent / "wootz/_operations.pyi"
LINE_LENGTH = 110

KEYWORDS = {"axes": "axis", "keep_axes": "keepdims", "keep_axis": "keepdims"}
# NumPy's default for these is the flattened array, so that of C++, the last axis, would mislead.
NEEDS_AXIS = {"argmax", "argmin", "cumsum", "cumprod"}
METHODS = {"sum", "prod", "mean", "variance", "amax", "amin", "any", "all", *NEEDS_AXIS}


@dataclass(frozen=True)
class Conversion:
    annotation: str
    code: str = "{0}"  # Makes the C++ argument, through the OperationCall `op`.
    received_as: str = "nb::handle"


# By C++ type, or by a type and the name or default that gives it another meaning.
CONVERSIONS = {
    "Tensor": Conversion("Array", "op.tensor({0})"),
    "Tensor = {}": Conversion("Array | None", "op.optional({0})"),
    "Operand": Conversion("Operand", "op.operand({0})"),
    "std::vector<Tensor>": Conversion("Sequence[Array]", "op.tensors({0})"),
    "std::vector<Tensor> indices": Conversion("Array | Sequence[Array]", "op.indices({0})"),
    "Dims": Conversion("Ints", "op.integers({0})"),
    "Dims = {}": Conversion("Ints | None", "op.axes({0})"),
    "std::array<int64_t, 2>": Conversion("Ints", "op.pair({0})"),
    "std::optional<std::array<int64_t, 2>>": Conversion(
        "Ints | None", "{0}.is_none() ? std::nullopt : std::optional(op.pair({0}))"
    ),
    "std::optional<double>": Conversion(
        "float | None", "{0}.is_none() ? std::nullopt : std::optional(op.real({0}))"
    ),
    "int64_t axis": Conversion("int", "op.integer({0})"),
    "int64_t": Conversion("int", received_as="int64_t"),
    "double": Conversion("float", received_as="double"),
    "bool": Conversion("bool", received_as="bool"),
}


@dataclass(frozen=True)
class Declaration:
    """A parameter or a field, as C++ has it."""

    type: str
    name: str
    default: str | None

    @staticmethod
    def parse(text: str) -> "Declaration":
        declared, _, default = " ".join(text.split()).partition(" = ")
        type, name = declared.rsplit(" ", 1)
        return Declaration(type, name, default or None)

    @property
    def value_type(self) -> str:
        return self.type.removeprefix("const ").removesuffix("&")


@dataclass(frozen=True)
class Parameter:
    """As Python has it."""

    name: str
    conversion: Conversion
    default: str | None

    @property
    def stub(self) -> str:
        return f"{self.name}: {self.conversion.annotation}" + (f" = {self.default}" if self.default else "")

    @property
    def binding(self) -> str:
        default = {"None": "nb::none()", "True": "true", "False": "false"}.get(
            self.default or "", self.default
        )
        return f'"{self.name}"_a' + (f" = {default}" if default else "")


@dataclass(frozen=True)
class Operation:
    name: str
    doc: str
    cpp_result: str
    cpp_types: list[str]
    cpp_arguments: list[str]  # Made from the parameters, which the binding receives as a0, a1, ...
    parameters: list[Parameter]

    @property
    def is_positional(self) -> bool:
        has_defaults = any(parameter.default for parameter in self.parameters)
        return len(self.parameters) <= 2 and not has_defaults and self.name not in METHODS


def python_default(declared: Declaration) -> str | None:
    default = declared.default
    if default is None:
        return None
    if pair := re.fullmatch(r"\{(\S+), (\S+)\}", default):
        if pair[1] != pair[2]:
            raise SystemExit(f"{HEADER}: the default of {declared.name} must have two equal halves")
        return pair[1]
    if declared.type == "double" and default.removeprefix("-").isdigit():
        return f"{default}.0"
    return {"{}": "None", "std::nullopt": "None", "true": "True", "false": "False"}.get(default, default)


def python_parameter(operation: str, declared: Declaration) -> Parameter:
    type = declared.value_type
    keys = (f"{type} {declared.name}", f"{type} = {declared.default}", type)
    conversion = next((CONVERSIONS[key] for key in keys if key in CONVERSIONS), None)
    if conversion is None:
        raise SystemExit(f"{HEADER}: {operation} takes a {type}; add that to CONVERSIONS in {__file__}")
    default = None if declared.name == "axis" and operation in NEEDS_AXIS else python_default(declared)
    return Parameter(KEYWORDS.get(declared.name, declared.name), conversion, default)


def read_operation(entry: re.Match[str], structs: dict[str, list[Declaration]]) -> Operation:
    name = entry["name"]
    # The commas inside <> or {} are followed by a number, and the others by a type.
    declarations = [Declaration.parse(text) for text in re.split(r",\s+(?=[A-Za-z])", entry["parameters"])]
    parameters: list[Parameter] = []

    def argument(declared: Declaration) -> str:
        if declared.type == "SourceLine":
            return "op.line"
        if declared.value_type in structs:
            return "{" + ", ".join(map(argument, structs[declared.value_type])) + "}"
        parameters.append(python_parameter(name, declared))
        return parameters[-1].conversion.code.format(f"a{len(parameters) - 1}")

    arguments = [argument(declared) for declared in declarations]
    doc = "\n".join(line.removeprefix("///").strip() for line in entry["doc"].splitlines())
    return Operation(name, doc, entry["result"], [each.type for each in declarations], arguments, parameters)


def read_operations(header: str) -> list[Operation]:
    """Operators are left out, since in Python they are slots of the tensor's class."""
    code = re.sub(r"(?<!/)//(?!/).*", "", header)
    structs = {
        name: [Declaration.parse(field) for field in body.split(";")[:-1]]
        for name, body in re.findall(r"^struct (\w+) \{(.*?)^\};", code, re.MULTILINE | re.DOTALL)
    }
    entries = re.finditer(
        r"(?P<doc>(?:///.*\n)*)WOOTZ_API (?P<result>\w+) (?P<name>\w+)\((?P<parameters>(?:[^()]|\(\))*)\)",
        code,
    )
    return [read_operation(entry, structs) for entry in entries]


def binder(operation: Operation) -> str:
    """A C++ lambda that makes a binding from any function with this one's signature."""
    received = (f"{each.conversion.received_as} a{i}" for i, each in enumerate(operation.parameters))
    call = f"function({', '.join(operation.cpp_arguments)})"
    body = f"{call};\n    op.finish()" if operation.cpp_result == "void" else f"return op.result({call})"
    return (
        f"[]({operation.cpp_result} (*function)({', '.join(operation.cpp_types)})) {{\n"
        f"  return [function]({', '.join(received)}) {{\n    OperationCall op;\n    {body};\n  }};\n}}"
    )


def bindings(operations: list[Operation]) -> str:
    """The body of define_operations(). Operations share binders, since each one costs compile time."""
    binders = list(dict.fromkeys(map(binder, operations)))
    lines = [f"const auto bind{i} = {text};" for i, text in enumerate(binders)]
    for operation in operations:
        head = [f'"{operation.name}"', f"bind{binders.index(binder(operation))}(wootz::{operation.name})"]
        keywords = [] if operation.is_positional else [each.binding for each in operation.parameters]
        doc = [f"+{json.dumps(operation.doc)}"] if operation.doc else []  # As a pointer, whatever its length.
        lines.append(f"module.def({', '.join(head + keywords + doc)});")
        if operation.name in METHODS:
            lines.append(f"tensor.def({', '.join(head + keywords[1:] + doc)});")
    names = " ".join(operation.name for operation in operations)
    lines.append(f'module.attr("__all__") = nb::str("{names}").attr("split")();')
    return "\n".join(lines) + "\n"


def stub(name: str, parameters: list[str], result: str, doc: str) -> str:
    """Laid out as ruff would."""
    text = f"def {name}({', '.join(parameters)}) -> {result}:"
    if len(text) + (0 if doc else len(" ...")) > LINE_LENGTH:
        text = (
            f"def {name}(\n" + "".join(f"    {parameter},\n" for parameter in parameters) + f") -> {result}:"
        )
    if not doc:
        return f"{text} ...\n"
    docstring = textwrap.fill(f'"""{doc}"""', LINE_LENGTH, initial_indent="    ", subsequent_indent="    ")
    return f"{text}\n{docstring}\n\n"


def natural_order(operation: Operation) -> str:
    """With log2 before log10, as ruff wants in __all__."""
    return re.sub(r"\d+", lambda number: number[0].zfill(8), operation.name)


def stubs(operations: list[Operation]) -> str:
    names = functions = methods = ""
    for operation in sorted(operations, key=natural_order):
        names += f'    "{operation.name}",\n'
        parameters = [each.stub for each in operation.parameters] + ["/"] * operation.is_positional
        result = "None" if operation.cpp_result == "void" else "Any"
        functions += stub(operation.name, parameters, result, operation.doc)
        if operation.name in METHODS:
            methods += "    " + stub(operation.name, ["self", *parameters[1:]], "Tensor", "")
    return f"""\
# Generated from include/wootz/ops.hpp by python/generate_operations.py, which `make format` runs.

from collections.abc import Sequence
from typing import Any

from ._native import Array, Ints, Operand, Tensor

__all__ = [
{names}]

# A result is a Tensor inside a jitted function, and outside one an array of the arguments' library.

{functions.rstrip()}

class _TensorMethods:
{methods}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bindings", type=Path, help="write the C++ bindings to this file, and no stubs")
    output = parser.parse_args().bindings
    operations = read_operations(HEADER.read_text())
    if output:
        output.write_text(bindings(operations))
    else:
        STUBS.write_text(stubs(operations))


if __name__ == "__main__":
    main()
