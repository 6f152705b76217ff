"""A small client of the pool for its tests: a list of records, linked backwards from the root."""

from dejafind import _native
from dejafind.pool import Extent

METHODS = ["msync", *_native.flush_methods()]


def push(transaction, payload):
    previous = transaction.root.ljust(Extent.SIZE, b"\0")
    transaction.root = bytes(transaction.append(previous, payload))


def add(pool, payload, **options):
    with pool.transaction(**options) as transaction:
        push(transaction, payload)


def compact(pool, keep=slice(None), **options):
    with pool.rewrite(**options) as transaction:
        transaction.root = b""
        for payload in records(transaction.base)[keep]:
            push(transaction, payload)


def records(pool):
    found, link = [], pool.root
    while any(link):
        record = pool.read(Extent.from_bytes(link))
        link = record[: Extent.SIZE]
        found.append(bytes(record[Extent.SIZE :]))
    return found[::-1]
