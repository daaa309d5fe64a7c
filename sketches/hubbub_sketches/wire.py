"""Uploads, which producers send, and records, which the log keeps. See docs/formats.md."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hubbub_sketches.errors import FormatError, NewerFormatError

VERSION = 1
ID_BYTES = 16
MAX_UPLOAD_BYTES = 900_000  # with what packing adds, under Kafka's default of 1 MiB a request
MAX_ENTRIES = 1024

_UPLOAD, _PACK, _MARKER = b"HBU", b"HBP", b"HBM"
_UPLOAD_HEADER = struct.Struct("<3sB16sH")  # magic, version, ID, entries
_ENTRY_HEADER = struct.Struct("<8sqI")  # fingerprint, window, payload bytes
_PACK_HEADER = struct.Struct("<3sBI")  # magic, version, columns
_COLUMN_HEADER = struct.Struct("<8sqI")  # fingerprint, window, uploads
_MARKER_RECORD = struct.Struct("<3sBq")  # magic, version, writer's clock in milliseconds


class Slot(NamedTuple):
    """One window of one version of a metric."""

    fingerprint: str
    window: int  # its start, in Unix seconds


class Upload(NamedTuple):
    id: bytes
    entries: dict[Slot, bytes]  # the reports for each slot

    def to_bytes(self) -> bytes:
        pieces = [_UPLOAD_HEADER.pack(_UPLOAD, VERSION, self.id, len(self.entries))]
        for (fingerprint, window), payload in self.entries.items():
            pieces += _ENTRY_HEADER.pack(bytes.fromhex(fingerprint), window, len(payload)), payload
        return b"".join(pieces)


class Column(NamedTuple):
    """What many uploads hold for one slot."""

    slot: Slot
    ids: bytes
    lengths: bytes  # of each upload's share of the payload, as 32-bit numbers
    payload: memoryview


class Marker(NamedTuple):
    """Seals, in its partition, every window that was due to be sealed by this time."""

    time: float

    def to_bytes(self) -> bytes:
        return _MARKER_RECORD.pack(_MARKER, VERSION, int(self.time * 1000))


def _check_format(data: bytes, magics: tuple[bytes, ...], what: str) -> None:
    if len(data) < 4 or data[:3] not in magics or data[3] == 0:
        raise FormatError(f"this is not a Hubbub {what}")
    if data[3] > VERSION:
        raise NewerFormatError(f"{what} format {data[3]}")


def parse_upload(data: bytes) -> Upload:
    _check_format(data, (_UPLOAD,), "upload")
    entries = {}
    try:
        _, _, upload_id, count = _UPLOAD_HEADER.unpack_from(data)
        if not 1 <= count <= MAX_ENTRIES:
            raise FormatError(f"an upload holds from 1 to {MAX_ENTRIES} entries, not {count}")
        end = _UPLOAD_HEADER.size
        for _ in range(count):
            fingerprint, window, length = _ENTRY_HEADER.unpack_from(data, end)
            end += _ENTRY_HEADER.size + length
            entries[Slot(fingerprint.hex(), window)] = data[end - length : end]
    except struct.error:
        raise FormatError("the upload is cut short") from None
    if end != len(data):
        raise FormatError(f"the upload has {len(data)} bytes, but its entries take {end}")
    if len(entries) != count:
        raise FormatError("the upload names one window of a metric twice")
    return Upload(upload_id, entries)


def packed_bytes(upload: Upload) -> int:
    """The most that the upload adds to a record."""
    overhead = _COLUMN_HEADER.size + ID_BYTES + 4
    return sum(map(len, upload.entries.values())) + overhead * len(upload.entries)


def pack(uploads: Iterable[Upload]) -> bytes:
    """One record, in which the aggregator reads a slot's IDs and reports as two arrays."""
    columns: dict[Slot, tuple[list[bytes], list[bytes]]] = {}
    for upload_id, entries in uploads:
        for slot, payload in entries.items():
            ids, payloads = columns.get(slot) or columns.setdefault(slot, ([], []))
            ids.append(upload_id)
            payloads.append(payload)
    pieces = [_PACK_HEADER.pack(_PACK, VERSION, len(columns))]
    for (fingerprint, window), (ids, payloads) in columns.items():
        pieces.append(_COLUMN_HEADER.pack(bytes.fromhex(fingerprint), window, len(ids)))
        pieces += ids
        pieces.append(struct.pack(f"<{len(ids)}I", *map(len, payloads)))
        pieces += payloads
    return b"".join(pieces)


def parse_record(data: bytes) -> Marker | Sequence[Column]:
    _check_format(data, (_PACK, _MARKER), "record")
    columns, view = [], memoryview(data)
    try:
        if data[:3] == _MARKER:
            return Marker(_MARKER_RECORD.unpack(data)[2] / 1000)
        end = _PACK_HEADER.size
        for _ in range(_PACK_HEADER.unpack_from(data)[2]):
            fingerprint, window, uploads = _COLUMN_HEADER.unpack_from(data, end)
            ids_at = end + _COLUMN_HEADER.size
            lengths_at = ids_at + ID_BYTES * uploads
            start = lengths_at + 4 * uploads
            end = start + sum(struct.unpack_from(f"<{uploads}I", data, lengths_at))
            ids, lengths, payload = data[ids_at:lengths_at], data[lengths_at:start], view[start:end]
            columns.append(Column(Slot(fingerprint.hex(), window), ids, lengths, payload))
    except struct.error, ValueError:
        raise FormatError("the record is cut short") from None
    if end != len(data):
        raise FormatError(f"the record has {len(data)} bytes, but its columns take {end}")
    return columns
