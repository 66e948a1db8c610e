"""Idempotency keys, and the claim that grants each one once."""

import re
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, Protocol, final

from blake3 import blake3

from shelfscope.base.errors import invalid

if TYPE_CHECKING:
    from uuid import UUID

IDEM_DERIVE_V = 1
LAST_SEQ = 2**64 - 1
_PREFIX = f"idem{IDEM_DERIVE_V}-"


@dataclass(frozen=True, order=True, slots=True, repr=False)
class IdemKey:
    """Names one action at one position of one run. Get one from `derive` or `parse`."""

    _digest: bytes

    def __post_init__(self) -> None:
        if not isinstance(self._digest, bytes) or len(self._digest) != 16:
            raise TypeError("an IdemKey comes from IdemKey.derive or IdemKey.parse")

    @classmethod
    def derive(cls, run: "UUID", seq: int, action: bytes) -> "IdemKey":
        """The key of `action` at the position `seq` of `run`."""
        if not 0 <= seq <= LAST_SEQ:
            subject = f"the call number {seq} does not fit in 8 bytes"
            raise invalid("derive a key", subject, f"Give a number from 0 to {LAST_SEQ}.")
        return cls(blake3(run.bytes + seq.to_bytes(8, "little") + action).digest(16))

    @classmethod
    def parse(cls, text: str) -> "IdemKey":
        """The key whose `str` is `text`."""
        if not re.fullmatch(_PREFIX + "[0-9a-f]{32}", text):
            recovery = f"A key is {_PREFIX!r} and 32 lower-case hex digits."
            raise invalid("parse a key", f"{text!r} is not one", recovery)
        return cls(bytes.fromhex(text.removeprefix(_PREFIX)))

    def __str__(self) -> str:
        return _PREFIX + self._digest.hex()

    def __repr__(self) -> str:
        return f"IdemKey.parse({str(self)!r})"


class Duplicate(Exception):
    """The key has been claimed before."""

    def __init__(self, key: IdemKey) -> None:
        super().__init__(key)
        self.key = key

    def __str__(self) -> str:
        return f"{self.key} is already claimed"


@final
class IdemGuard:
    """The right to perform one action. Only `claim` makes one."""

    __slots__ = ("key",)
    key: IdemKey

    def __new__(cls, *args: object, **kwargs: object) -> "IdemGuard":
        raise TypeError("only claim() makes an IdemGuard")

    def __init_subclass__(cls) -> NoReturn:
        raise TypeError("only claim() makes an IdemGuard")

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("an IdemGuard cannot be copied or pickled")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("an IdemGuard cannot be changed")

    def __repr__(self) -> str:
        return f"<IdemGuard {self.key}>"


class Seen(Protocol):
    """A set of keys. One that processes share looks again inside the transaction of `add`, and
    raises `Duplicate` there."""

    def __contains__(self, key: object, /) -> bool: ...

    def add(self, key: IdemKey, /) -> None: ...


_one_thread = threading.RLock()


def claim(seen: Seen, key: IdemKey) -> IdemGuard:
    """Add `key` to `seen` and return its guard, or raise `Duplicate` and change nothing."""
    if not isinstance(key, IdemKey):
        raise TypeError(f"claim() takes an IdemKey, not {type(key).__name__}")
    with _one_thread:
        if key in seen:
            raise Duplicate(key)
        seen.add(key)
    guard = object.__new__(IdemGuard)
    object.__setattr__(guard, "key", key)
    return guard
