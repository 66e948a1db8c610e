"""Brings loopback up in a new network namespace, then runs the rest of its arguments."""

import fcntl
import os
import socket
import struct
import sys

SET_FLAGS, UP = 0x8914, 0x41

assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
with socket.socket() as handle:
    fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH14x", b"lo", UP))
os.execv(sys.argv[1], sys.argv[1:])
