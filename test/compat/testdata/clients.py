"""Drives lifeboat with kafka-connect-py and confluent-kafka, as they come."""

import json
import sys
import time

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext
from kafka_connect import KafkaConnect

url, auth, brokers = sys.argv[1:]
connect = KafkaConnect(url, auth=auth)
registry = SchemaRegistryClient({"url": url, "basic.auth.user.info": auth})


def wait_for(done):
    deadline = time.monotonic() + 120
    while not done():
        assert time.monotonic() < deadline, connect.list_connectors(expand="status")
        time.sleep(0.05)


def refusal(call, *args):
    try:
        call(*args)
    except SchemaRegistryError as error:
        return error.error_code
    raise AssertionError(f"{call.__name__} was not refused")


def drive_connect():
    config = {
        "connector.class": "LineSource",
        "file": "in.txt",
        "topic": "avro",
        "value.converter": "io.confluent.connect.avro.AvroConverter",
        "transforms": "wrap",
        "transforms.wrap.type": "org.apache.kafka.connect.transforms.HoistField$Value",
        "transforms.wrap.field": "line",
    }
    assert connect.get_cluster_info()["kafka_cluster_id"]
    assert {plugin["type"] for plugin in connect.list_connector_plugins()} == {"source", "sink"}
    assert connect.validate_connector_config("LineSource", config)["error_count"] == 1
    assert connect.create_connector({"name": "c", "config": config})["type"] == "source"
    wait_for(lambda: connect.list_connector_topics("c") == {"c": {"topics": ["avro"]}})
    wait_for(lambda: connect.get_connector_task_status("c", 0).get("trace") is None)
    assert connect.list_connectors(state="running") == ["c"]
    assert connect.get_connector("c")["config"] == connect.get_connector_config("c")
    assert connect.list_connector_tasks("c")[0]["id"] == {"connector": "c", "task": 0}
    assert connect.update_connector("c", {**config, "tasks.max": 1})["config"]["tasks.max"] == "1"
    connect.reset_connector_topics("c")
    connect.restart_connector("c")
    assert connect.restart_connector("c", include_tasks=True)["tasks"][0]["state"] == "RESTARTING"
    connect.restart_connector_task("c", 0)
    for act, state in (
        (connect.pause_all_connectors, "PAUSED"),
        (connect.resume_all_connectors, "RUNNING"),
        (connect.stop_all_connectors, "STOPPED"),
    ):
        act()
        assert connect.get_connector_status("c")["connector"]["state"] == state
    connect.delete_connector("c")
    assert connect.list_connectors() == []


def drive_registry():
    def record(*fields):
        return Schema(json.dumps({"type": "record", "name": "User", "fields": fields}), "AVRO")

    name, age = {"name": "name", "type": "string"}, {"name": "age", "type": "int"}
    first, second = record(name), record(name, {**age, "default": 0})
    context = SerializationContext("users", MessageField.VALUE)
    written = AvroSerializer(registry, first)({"name": "Ann"}, context)
    assert AvroDeserializer(registry, second)(written, context) == {"name": "Ann", "age": 0}

    subject = "users-value"
    assert not registry.test_compatibility(subject, record(name, age))
    assert refusal(registry.register_schema, subject, record(name, age)) == 409
    schema_id = registry.register_schema(subject, second)
    registry.clear_caches()
    assert json.loads(registry.get_schema(schema_id).schema_str) == json.loads(second.schema_str)
    assert registry.get_latest_version(subject).schema_id == schema_id
    assert registry.lookup_schema(subject, first).version == 1
    assert registry.get_versions(subject) == [1, 2]
    assert registry.get_subjects() == ["avro-value", subject]
    registry.set_compatibility(subject, "FULL")
    assert registry.get_compatibility(subject) == "FULL"
    assert registry.delete_version(subject, 2) == 2
    assert registry.delete_subject(subject) == [1]
    assert refusal(registry.get_versions, subject) == 40401


def read_back():
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "reader"})
    consumer.assign([TopicPartition("avro", 0, 0)])
    decode, context = AvroDeserializer(registry), SerializationContext("avro", MessageField.VALUE)
    values = [decode(message.value(), context) for message in consumer.consume(2, timeout=120)]
    consumer.close()
    return values


drive_connect()
drive_registry()
print("read back:", read_back())
