"""MCAP's own Python package as a reader and a writer, for the Go tests: read FILE, read-open FILE or write FILE."""

import json
import sys
from collections.abc import Iterator
from typing import BinaryIO

from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader, make_reader
from mcap.records import Channel, Message
from mcap.writer import Writer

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


def main(action: str, path: str) -> None:
    with open(path, "wb" if action == "write" else "rb") as file:
        if action == "write":
            write(file)
            return
        for channel, message in {"read": closed, "read-open": still_open}[action](file):
            json.loads(message.data)
            print(channel.topic, message.log_time // 1_000_000, message.data.decode())


if __name__ == "__main__":
    main(*sys.argv[1:])
