"""The fields of SentencePiece's model file that affect encoding and decoding.

They are declared here, in a pool of their own, so that no generated code is tied to one release of protobuf.
"""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from anytok.formats.json_text import Buffer
from anytok.spec.checks import damaged

# Each field's name, number, type and default.
_MESSAGES = {
    "Piece": [("piece", 1, "bytes", ""), ("score", 2, "float", "0"), ("type", 3, "int32", "1")],
    "Trainer": [
        ("model_type", 3, "int32", "1"),
        ("treat_whitespace_as_suffix", 24, "bool", "false"),
        ("byte_fallback", 35, "bool", "false"),
        ("unk_id", 40, "int32", "0"),
        ("bos_id", 41, "int32", "1"),
        ("eos_id", 42, "int32", "2"),
        ("unk_surface", 44, "bytes", " ⁇ "),
        ("unk_piece", 45, "bytes", ""),
        ("bos_piece", 46, "bytes", ""),
        ("eos_piece", 47, "bytes", ""),
        ("pad_piece", 48, "bytes", ""),
    ],
    "Normalizer": [
        ("precompiled_charsmap", 2, "bytes", ""),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
    "Model": [
        ("pieces", 1, "Piece", ""),
        ("trainer", 2, "Trainer", ""),
        ("normalizer", 3, "Normalizer", ""),
        ("denormalizer", 5, "Normalizer", ""),
    ],
}


def parse(data: Buffer) -> Any:
    try:
        return _model_class().FromString(data[:])
    except DecodeError:
        raise damaged("it is not a whole SentencePiece model") from None


@cache
def _model_class() -> Any:
    field_kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="model.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind, default in fields:
            field = message.field.add(name=name, number=number)
            field.label = field_kinds.LABEL_REPEATED if kind == "Piece" else field_kinds.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = field_kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type, field.default_value = field_kinds.Type.Value(f"TYPE_{kind.upper()}"), default
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
