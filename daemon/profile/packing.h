/*
 * The three things that sheets are made of, each with its writer and its reader: a number
 * (unsigned LEB128), a string with its NUL, and a block, which is a size and so many bytes.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAX_NUMBER_BYTES 10

static inline size_t number_write(uint8_t *to, uint64_t value)
{
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		to[size++] = value | 0x80;
	to[size++] = value;
	return size;
}

static inline void pack_number(GByteArray *out, uint64_t value)
{
	uint8_t bytes[MAX_NUMBER_BYTES];

	g_byte_array_append(out, bytes, number_write(bytes, value));
}

static inline void pack_string(GByteArray *out, const char *text)
{
	g_byte_array_append(out, (const uint8_t *)text, strlen(text) + 1);
}

static inline void pack_block(GByteArray *out, const uint8_t *bytes, size_t size)
{
	pack_number(out, size);
	g_byte_array_append(out, bytes, size);
}

/* Untrusted bytes. A read past their end leaves none, and sets @failed for good. */
struct packed {
	const uint8_t *next;
	size_t left;
	bool failed;
};

static inline struct packed unpack_bytes(struct packed *in, uint64_t size)
{
	if (in->failed || size > in->left) {
		*in = (struct packed){.failed = true};
		return *in;
	}

	struct packed taken = {in->next, size};

	in->next += size;
	in->left -= size;
	return taken;
}

static inline uint64_t unpack_number_bytewise(struct packed *in)
{
	uint64_t value = 0;

	for (uint64_t shift = 0;; shift += 7) {
		struct packed taken = unpack_bytes(in, 1);
		uint8_t byte = taken.failed ? 0 : *taken.next;

		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
}

/*
 * A query reads millions of numbers whose lengths no branch predictor can guess. So one of up to
 * eight bytes is cut out of a word, and its groups of seven bits are closed up in three steps.
 */
static inline uint64_t unpack_number(struct packed *in)
{
	uint64_t word = UINT64_MAX;

	if (G_LIKELY(in->left >= sizeof(word)))
		memcpy(&word, in->next, sizeof(word));
	word = GUINT64_FROM_LE(word);

	uint64_t ends = ~word & UINT64_C(0x8080808080808080);

	if (G_LIKELY(ends)) {
		size_t size = (size_t)__builtin_ctzll(ends) / 8 + 1;

		in->next += size;
		in->left -= size;
		word &= ends ^ (ends - 1);
		word = (word & UINT64_C(0x007f007f007f007f)) |
		       (word & UINT64_C(0x7f007f007f007f00)) >> 1;
		word = (word & UINT64_C(0x00003fff00003fff)) |
		       (word & UINT64_C(0x3fff00003fff0000)) >> 2;
		return (word & UINT64_C(0x0fffffff)) | (word >> 32) << 28;
	}

	/* A copy, so that the caller's own can stay in registers. */
	struct packed rest = *in;
	uint64_t value = unpack_number_bytewise(&rest);

	*in = rest;
	return value;
}

/* Empty on failure. */
static inline const char *unpack_string(struct packed *in)
{
	const char *text = in->left ? (const char *)in->next : "";

	return unpack_bytes(in, strnlen(text, in->left) + 1).failed ? "" : text;
}

static inline struct packed unpack_block(struct packed *in)
{
	return unpack_bytes(in, unpack_number(in));
}
