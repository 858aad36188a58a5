"""Reads what aixgate wrote with each format's public parser, and prints what that found as JSON lines."""

import functools
import json
import sys
from pathlib import Path


def ocsf():
    """Validates each line against its class, and against the constraints that JSON Schema leaves out."""
    import jsonschema
    from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

    @functools.cache
    def load(version, class_uid, profiles):
        source = get_ocsf_schema(version=version)
        schema = OcsfJsonSchemaEmbedded(source)
        name = schema.lookup_class_name_from_uid(class_uid=class_uid)
        validator = jsonschema.Draft202012Validator(schema.get_class_schema(class_name=name, profiles=list(profiles)))
        return validator, source["classes"][name]

    for line in sys.stdin:
        event = json.loads(line)
        metadata = event["metadata"]
        validator, definition = load(metadata["version"], event["class_uid"], tuple(metadata["profiles"]))
        validator.validate(event)
        assert not validator.is_valid(event | {"invented": 1}), "the schema takes anything"
        assert event["class_name"] == definition["caption"]
        for number, caption in (
            ("activity_id", "activity_name"),
            ("action_id", "action"),
            ("disposition_id", "disposition"),
        ):
            if event.get(number, 99) != 99:
                assert event[caption] == definition["attributes"][number]["enum"][str(event[number])]["caption"]
        yield event


def otlp():
    """Gives each log record's attributes, with those of its resource. An unknown field is an error."""
    from google.protobuf import json_format
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

    def plain(value):
        kind = value.WhichOneof("value")
        return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)

    for line in sys.stdin:
        for logs in json_format.Parse(line, ExportLogsServiceRequest()).resource_logs:
            for record in (record for scope in logs.scope_logs for record in scope.log_records):
                attributes = {pair.key: plain(pair.value) for pair in [*logs.resource.attributes, *record.attributes]}
                yield attributes | {"time": record.time_unix_nano, "severity": record.severity_number}


def parquet(path):
    """Gives the rows as DuckDB reads them."""
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    types = {name: kind for name, kind, *_ in database.execute("DESCRIBE FROM read_parquet(?)", [path]).fetchall()}
    assert (types["ts"], types["seq"]) == ("TIMESTAMP WITH TIME ZONE", "BIGINT"), types
    assert types.get("argv", "VARCHAR[]") == "VARCHAR[]", types
    ts = "strftime(make_timestamp(epoch_us(ts)), '%Y-%m-%dT%H:%M:%S.%fZ')"
    for row in database.execute(f"SELECT * REPLACE ({ts} AS ts) FROM read_parquet(?)", [path]).fetchall():
        yield dict(zip(types, row))


def sigma(folder):
    """Gives each rule as a Lucene query."""
    from sigma.backends.elasticsearch import LuceneBackend
    from sigma.collection import SigmaCollection

    for path in sorted(Path(folder).glob("*.yml")):
        [query] = LuceneBackend().convert(SigmaCollection.from_yaml(path.read_text()))
        yield {"rule": path.stem, "query": query}


sys.stdin.reconfigure(encoding="utf-8")
for found in {"ocsf": ocsf, "otlp": otlp, "parquet": parquet, "sigma": sigma}[sys.argv[1]](*sys.argv[2:]):
    print(json.dumps(found))
