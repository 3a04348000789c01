/*
 * A bounded reader of untrusted bytes, in the host's byte order. A read past the end yields zero
 * and fails the cursor for good, so a parser can read a whole record and check once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){.next = bytes, .left = size};
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->left = 0;
	cursor->failed = true;
}

/* The next @size bytes, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->next;

	if (cursor->failed || size > cursor->left) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size) {
		cursor->next += size;
		cursor->left -= size;
	}
	return bytes;
}

/* Moves the next @size bytes into a cursor of their own. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const void *bytes = cursor_take(cursor, size);

	return cursor->failed ? *cursor : cursor_over(bytes, size);
}

/* What follows the first @offset bytes of @cursor. */
static inline struct cursor cursor_at(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

static inline bool cursor_copy(struct cursor *cursor, void *out, size_t size)
{
	const void *bytes = cursor_take(cursor, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
	return !cursor->failed;
}

/* A little-endian integer of @size bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (size > sizeof(value))
		cursor_fail(cursor);
	else
		cursor_copy(cursor, &value, size);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_uint(cursor, sizeof(uint8_t));
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return cursor_uint(cursor, sizeof(uint16_t));
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_uint(cursor, sizeof(uint32_t));
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, sizeof(uint64_t));
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	unsigned int shift = 0;
	uint8_t byte;

	do {
		byte = cursor_u8(cursor);
		if (shift < 64) {
			value |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);
	if (is_signed && shift < 64 && (byte & 0x40))
		value |= UINT64_MAX << shift;
	return value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

/* In two's complement, so that arithmetic on a hostile value wraps instead of overflowing. */
static inline uint64_t cursor_sleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, true);
}

/* A NUL-terminated string; empty on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *string = (const char *)cursor->next;

	if (!string) {
		cursor_fail(cursor);
		return "";
	}
	return cursor_take(cursor, strnlen(string, cursor->left) + 1) ?: "";
}

/* Whether all was read, and no more. */
static inline bool cursor_done(const struct cursor *cursor)
{
	return !cursor->failed && cursor->left == 0;
}
