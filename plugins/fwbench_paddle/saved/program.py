"""What a saved program takes, stores and does: protobuf up to Paddle 2.6, JSON from 3."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

DTYPES = {0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64"}
DTYPES |= {20: "uint8", 21: "int8", 22: "uint16"}  # the last holds bfloat16
_JSON_DTYPES = {"bool": "bool", "ui8": "uint8", "bf16": "uint16"}
_JSON_DTYPES |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}
_JSON_DTYPES |= {f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
_DENSE_TENSOR = 7


@dataclass(frozen=True)
class Variable:
    dtype: str
    shape: tuple[int, ...]
    """-1 where a side is open."""


@dataclass
class Program:
    inputs: dict[str, Variable] = field(default_factory=dict)
    stored: dict[str, Variable] = field(default_factory=dict)
    operators: list[tuple[str, list[str]]] = field(default_factory=list)
    """Each one's type, and the tensors that it reads."""


def fields(message: bytes) -> dict[int, list[Any]]:
    """By number. Paddle's schema is not at hand, and a few fields of it are enough."""
    found = defaultdict(list)
    for each in UnknownFieldSet(Empty.FromString(message)):
        found[each.field_number].append(each.data)
    return found


def tensor_description(message: bytes) -> Variable:
    parts = fields(message)
    return Variable(DTYPES[parts[1][0]], tuple(-1 if n >= 2**63 else n for n in parts[2]))


def from_protobuf(content: bytes) -> Program:
    program, variables = Program(), {}
    blocks = [fields(each) for each in fields(content)[1]]
    for variable in (fields(each) for block in blocks for each in block[3]):
        name, kind = variable[1][0].decode(), fields(variable[2][0])
        if kind[1] == [_DENSE_TENSOR] and kind[3]:
            variables[name] = fields(kind[3][0])[1][0]
            if variable[3] == [1]:
                program.stored[name] = tensor_description(variables[name])
    for operator in (fields(each) for block in blocks for each in block[4]):
        kind_name = operator[3][0].decode()
        reads, writes = (
            [name.decode() for slot in operator[number] for name in fields(slot)[2]]
            for number in (1, 2)
        )
        if kind_name == "feed":
            program.inputs[writes[0]] = tensor_description(variables[writes[0]])
        program.operators.append((kind_name, reads))
    if not any(name == "fetch" for name, _ in program.operators):
        raise ValueError("it has no output")
    return program


def from_json(document: Any) -> Program:
    program = Program()
    _add_regions(program, document["program"]["regions"], {})
    return program


def _add_regions(program: Program, regions: list[Any], names: dict[int, str]) -> None:
    for operator in (op for region in regions for block in region["blocks"] for op in block["ops"]):
        kind = operator["#"].rpartition(".")[2]
        if kind == "p":
            name = names[operator["O"]["%"]] = operator["A"][-1]
            program.stored[name] = _json_variable(operator["O"])
        elif kind == "data":
            name = next(each["AT"]["D"] for each in operator["A"] if each["N"] == "name")
            names[operator["O"][0]["%"]] = name
            program.inputs[name] = _json_variable(operator["O"][0])
        else:
            program.operators.append((kind, [names.get(each["%"], "") for each in operator["I"]]))
            _add_regions(program, operator.get("regions", []), names)


def _json_variable(value: Any) -> Variable:
    dtype, shape, *_ = value["TT"]["D"]
    return Variable(_JSON_DTYPES[dtype["#"].rpartition("t_")[2]], tuple(shape))
