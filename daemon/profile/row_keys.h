/* The identity of a row in each of a profile's interned tables. */
#pragma once

#include "daemon/profile/hash.h"
#include "daemon/profile/profile.h"

/* What tells a row from the others of its table. Strings are interned, so addresses will do. */
struct row_key {
	uint64_t words[5];
};

typedef struct row_key row_key_fn(const void *rows, uint32_t index);

static inline struct row_key module_key(const void *rows, uint32_t index)
{
	const struct profile_module *row = (const struct profile_module *)rows + index;

	return (struct row_key){{(uintptr_t)row->name, (uintptr_t)row->path,
				 (uintptr_t)row->build_id, (uintptr_t)row->problem}};
}

static inline struct row_key function_key(const void *rows, uint32_t index)
{
	const struct profile_function *row = (const struct profile_function *)rows + index;

	return (struct row_key){
		{(uintptr_t)row->name, (uintptr_t)row->file, row->module, row->kind, row->unnamed}};
}

static inline struct row_key frame_key(const void *rows, uint32_t index)
{
	const struct profile_frame *row = (const struct profile_frame *)rows + index;

	return (struct row_key){{(uint64_t)row->function << 1 | row->inlined, (uintptr_t)row->file,
				 (uint64_t)row->line << 32 | row->offset, row->elf_vaddr,
				 (uintptr_t)row->instruction}};
}

static inline struct row_key stack_key(const void *rows, uint32_t index)
{
	const struct profile_stack *row = (const struct profile_stack *)rows + index;

	return (struct row_key){{row->caller, row->frame}};
}

static inline struct row_key lock_key(const void *rows, uint32_t index)
{
	const struct profile_lock *row = (const struct profile_lock *)rows + index;

	return (struct row_key){{row->kind, row->pid, row->address, (uintptr_t)row->name}};
}

static inline struct row_key holding_key(const void *rows, uint32_t index)
{
	const struct profile_holding *row = (const struct profile_holding *)rows + index;

	return (struct row_key){
		{row->lock, row->tid, (uintptr_t)row->name, row->stack, row->state}};
}

static inline struct row_key entry_key(const void *rows, uint32_t index)
{
	const struct profile_entry *row = (const struct profile_entry *)rows + index;

	return (struct row_key){{(uint64_t)row->thread << 32 | row->stack, row->state,
				 (uintptr_t)row->title,
				 (uint64_t)row->wait.lock << 32 | row->wait.holder_tid,
				 (uint64_t)row->truncation << 32 | row->wait.flags}};
}

static inline uint32_t row_key_hash(struct row_key key)
{
	uint64_t hash = 0;

#pragma GCC unroll 5
	for (size_t i = 0; i < G_N_ELEMENTS(key.words); i++)
		hash = (hash ^ (hash >> 32) ^ key.words[i]) * HASH_MULTIPLIER;
	return hash >> 32;
}
