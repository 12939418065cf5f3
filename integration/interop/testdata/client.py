"""Writes and reads records with Confluent's serializers, a JSON object on each line.

usage: client.py write|read REGISTRY_URL
"""

import base64
import importlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from types import ModuleType

import confluent_kafka.schema_registry as registries
import grpc_tools
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, json_format
from google.type import date_pb2, dayofweek_pb2
from grpc_tools import protoc

HERE = Path(__file__).parent
BY_TOPIC = {"subject.name.strategy": registries.topic_subject_name_strategy}
PLACED = datetime(2024, 3, 31, 1, 0, 0, 123456, tzinfo=UTC)
Record = tuple[str, bytes, bytes]


def compile_proto(scratch: Path, directory: Path, *names: str) -> ModuleType:
    """Returns the module of the last file."""
    built_in = descriptor_pb2.FileDescriptorSet()
    for module in (decimal_pb2, date_pb2, dayofweek_pb2):
        module.DESCRIPTOR.CopyToProto(built_in.file.add())
    (scratch / "built_in").write_bytes(built_in.SerializeToString())
    standard = Path(grpc_tools.__file__).parent / "_proto"
    flags = [f"-I{directory}", f"-I{standard}", f"--descriptor_set_in={scratch}/built_in", f"--python_out={scratch}"]
    if protoc.main(["protoc", *flags, *(f"{name}.proto" for name in names)]) != 0:
        sys.exit(f"protoc refuses {names}")
    importlib.invalidate_caches()
    return importlib.import_module(f"{names[-1]}_pb2")


def avro_record(name: str, **fields: object) -> str:
    return json.dumps({"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]})


def serialize(topic: str, serializer: Callable[[object], Callable[..., bytes]], key: tuple, value: tuple) -> Record:
    """The key and the value are each a schema and a datum."""
    key_bytes, value_bytes = (
        serializer(schema)(datum, SerializationContext(topic, field))
        for (schema, datum), field in ((key, MessageField.KEY), (value, MessageField.VALUE))
    )
    return topic, key_bytes, value_bytes


def write_avro(client: SchemaRegistryClient) -> Iterator[Record]:
    amount = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
    client.register_schema("money", Schema(avro_record("bank.Money", amount=amount, currency="string"), "AVRO"))
    key, first = avro_record("shop.Key", id="long"), avro_record("shop.Order", user="string")
    text = avro_record(
        "shop.Order",
        user="string",
        paid="bank.Money",
        placed={"type": "long", "logicalType": "timestamp-micros"},
        due={"type": "int", "logicalType": "date"},
        day={"type": "enum", "name": "Day", "symbols": ["MONDAY", "SUNDAY"]},
        note=["null", "string"],
        tags={"type": "array", "items": "string"},
        counts={"type": "map", "values": "int"},
        weight="float",
        receipt="bytes",
    )
    second = Schema(text, "AVRO", [SchemaReference("bank.Money", "money", 1)])
    order = {
        "user": "Zoë",
        "paid": {"amount": Decimal("-1234.50"), "currency": "EUR"},
        "placed": PLACED,
        "due": date(1969, 12, 31),
        "day": "SUNDAY",
        "note": "",
        "tags": ["a", "b"],
        "counts": {"x": 1},
        "weight": 0.1,
        "receipt": b"\x00\xff",
    }
    for n, value in enumerate([(first, {"user": "ann"}), (second, order), (second, order | {"note": None, "tags": []})]):
        yield serialize("avro", lambda schema: AvroSerializer(client, schema, conf=BY_TOPIC), (key, {"id": n}), value)


def write_protobuf(client: SchemaRegistryClient, scratch: Path) -> Iterator[Record]:
    sys.modules["confluent.type"] = sys.modules[decimal_pb2.__package__]  # where generated code looks for it
    sys.path.append(str(Path(registries.__file__).parent))
    shop = compile_proto(scratch, HERE, "money", "order")
    order = {
        "user": "Zoë",
        "paid": {"amount": {"value": (-123450).to_bytes(3, signed=True), "scale": 2}, "currency": "EUR"},
        "placed": PLACED,
        "due": {"year": 1969, "month": 12, "day": 31},
        "day": "SUNDAY",
        "counts": {"x": 1},
        "weight": 0.1,
        "receipt": b"\x00\xff",
    }
    values = [shop.Orders.First(user="ann"), shop.Orders.Second(**order, note={}, tags=["a", "b"]), shop.Orders.Second(**order)]
    for n, value in enumerate(values):
        yield serialize("protobuf", lambda kind: ProtobufSerializer(kind, client, BY_TOPIC), (shop.Key, shop.Key(id=n)), (type(value), value))


def read(client: SchemaRegistryClient, scratch: Path, context: SerializationContext, text: str | None) -> object:
    if text is None:
        return None
    data = base64.b64decode(text)
    schema_id = int.from_bytes(data[1:5])
    schema = client.get_schema(schema_id)
    if schema.schema_type != "PROTOBUF":
        return AvroDeserializer(client, conf=BY_TOPIC)(data, context)
    (scratch / f"schema{schema_id}.proto").write_text(schema.schema_str)
    module = compile_proto(scratch, scratch, f"schema{schema_id}")
    first = getattr(module, next(iter(module.DESCRIPTOR.message_types_by_name)))
    return json_format.MessageToDict(ProtobufDeserializer(first, BY_TOPIC)(data, context), preserving_proto_field_name=True)


def main(command: str, url: str, scratch: Path) -> None:
    sys.path.append(str(scratch))
    client = SchemaRegistryClient({"url": url})
    if command == "write":
        for topic, key, value in [*write_avro(client), *write_protobuf(client, scratch)]:
            print(json.dumps({"topic": topic, "key": base64.b64encode(key).decode(), "value": base64.b64encode(value).decode()}))
        return
    for record in map(json.loads, sys.stdin):
        parts = [read(client, scratch, SerializationContext(record["topic"], f), record[f]) for f in ("key", "value")]
        print(record["topic"], json.dumps(parts, default=str, ensure_ascii=False))


with tempfile.TemporaryDirectory() as directory:
    main(sys.argv[1], sys.argv[2], Path(directory))
