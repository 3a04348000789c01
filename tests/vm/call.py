"""Runs in the guest: sends each line of its input on one connection, and prints each reply."""

import socket
import sys

with socket.socket(socket.AF_UNIX) as connection:
    connection.connect("/run/profd/profd.sock")
    for request in sys.stdin.buffer:
        connection.sendall(request.rstrip() + b"\0")
        reply = b""
        while not reply.endswith(b"\0"):
            part = connection.recv(1 << 16)
            if not part:
                sys.exit("the daemon hung up")
            reply += part
        sys.stdout.buffer.write(reply[:-1] + b"\n")
