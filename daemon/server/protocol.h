/* What both ends of the socket agree on. docs/protocol.md describes the protocol. */
#pragma once

#include <stddef.h>

#define PROTOCOL_DEFAULT_SOCKET "/run/profd/profd.sock"
#define PROTOCOL_DEFAULT_GROUP "profd"
#define PROTOCOL_INTERFACE "io.profd"

#define PROTOCOL_MAX_HZ 10000 /* of Attach */
#define PROTOCOL_MAX_REQUEST_BYTES ((size_t)64 << 10)
#define PROTOCOL_MAX_REPLY_BYTES ((size_t)256 << 20)

/* A call gets its reply or an error within this time, its wait for a turn included. */
#define PROTOCOL_CALL_TIMEOUT_MS 60000
