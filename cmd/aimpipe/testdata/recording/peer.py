"""MCAP's own Python package as a reader and a writer, for the Go tests: read, read-open, write or rewrite a FILE."""

import json
import sys
from collections.abc import Iterator
from typing import BinaryIO

from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader, make_reader
from mcap.records import Channel, Message
from mcap.writer import CompressionType, Writer

NIGHT_NS = 1_772_334_000_000_000_000


def closed(file: BinaryIO) -> Iterator[tuple[Channel, Message]]:
    reader = make_reader(file, validate_crcs=True)
    count = 0
    for _, channel, message in reader.iter_messages():
        count += 1
        yield channel, message
    assert reader.get_summary().statistics.message_count == count
    assert next(reader.iter_metadata()).metadata["format"] == "1"


def still_open(file: BinaryIO) -> Iterator[tuple[Channel, Message]]:
    try:
        for _, channel, message in NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False):
            yield channel, message
    except EndOfFile:
        return


def write(file: BinaryIO) -> None:
    writer = Writer(file, chunk_size=4096)
    writer.start()
    schema = writer.register_schema("Imu", "jsonschema", b'{"type":"object"}')
    imu = writer.register_channel("/imu", "json", schema)
    camera = writer.register_channel("/camera", "cdr", 0)
    writer.add_attachment(NIGHT_NS, NIGHT_NS, "calibration", "text/plain", b"none")
    for n in range(1000):
        at = NIGHT_NS + n * 10_000_123
        writer.add_message(imu, at, json.dumps({"n": n, "id": 2**64 - 1}, indent=1).encode(), at)
        writer.add_message(camera, at, b"\x00\xff", at)
    writer.finish()


def rewrite(path: str) -> None:
    """Writes a file anew without compression, with all of its channels, messages and metadata."""
    with open(path, "rb") as file:
        messages = list(closed(file))
        file.seek(0)
        metadata = list(make_reader(file).iter_metadata())
    with open(path, "wb") as file:
        writer = Writer(file, chunk_size=4096, compression=CompressionType.NONE)
        writer.start()
        for record in metadata:
            writer.add_metadata(record.name, record.metadata)
        ids: dict[int, int] = {}
        for channel, message in messages:
            if channel.id not in ids:
                ids[channel.id] = writer.register_channel(channel.topic, "json", 0, channel.metadata)
            writer.add_message(ids[channel.id], message.log_time, message.data, message.publish_time)
        writer.finish()


def main(action: str, path: str) -> None:
    if action == "rewrite":
        rewrite(path)
        return
    with open(path, "wb" if action == "write" else "rb") as file:
        if action == "write":
            write(file)
            return
        for channel, message in {"read": closed, "read-open": still_open}[action](file):
            json.loads(message.data)
            print(channel.topic, message.log_time // 1_000_000, message.data.decode())


if __name__ == "__main__":
    main(*sys.argv[1:])
