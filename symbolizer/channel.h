/* Messages over a stream socket: a type, a payload of bounded size, and at most one descriptor. */
#pragma once

#include "symbolizer/cursor.h"
#include "symbolizer/protocol.h"

#include <glib.h>

struct channel {
	int fd;
	int interrupt_fd;   /* waiting ends once this is readable; -1 for none */
	gint64 deadline_us; /* on the monotonic clock; 0 for none */
	bool accepts_fds;   /* if not, the kernel closes those that arrive */
};

struct message {
	enum wire_type type;
	int fd; /* -1 for none */
	void *payload;
	size_t size;
};

#define MESSAGE_INIT ((struct message){.fd = -1})

void message_clear(struct message *received);

typedef struct message message;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(message, message_clear)

/* @payload may be NULL. The message borrows it and @fd, so it is not to be cleared. */
struct message message_borrow(enum wire_type type, const GByteArray *payload, int fd);

static inline struct cursor message_cursor(const struct message *received)
{
	return cursor_over(received->payload, received->size);
}

static inline void payload_add(GByteArray *payload, const void *bytes, size_t size)
{
	if (size)
		g_byte_array_append(payload, bytes, size);
}

static inline void payload_add_u32(GByteArray *payload, uint32_t value)
{
	payload_add(payload, &value, sizeof(value));
}

static inline void payload_add_string(GByteArray *payload, const char *string)
{
	payload_add(payload, string, strlen(string) + 1);
}

static inline void payload_add_array(GByteArray *payload, GArray *array)
{
	payload_add(payload, array->data, (size_t)array->len * g_array_get_element_size(array));
}

/*
 * These fail with a SYMBOLIZER_ERROR, after which the channel is out of step and useless. What @out
 * held is replaced, and the caller clears it whatever the outcome.
 */
bool channel_send(const struct channel *channel, const struct message *outgoing, GError **error);
bool channel_receive(const struct channel *channel, struct message *out, GError **error);
