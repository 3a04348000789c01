/*
 * The present address space of every process, kept from the kernel's notices. What they leave out
 * is read from /proc, and files are opened, on other threads.
 */
#pragma once

#include "daemon/capture/code/address_space.h"
#include "daemon/capture/code/modules.h"

struct spaces;
struct mapping_notice;

struct spaces *spaces_new(const struct code_context *context, struct modules *modules);
void spaces_free(struct spaces *spaces);

void spaces_map(struct spaces *spaces, const struct mapping_notice *notice);
void spaces_fork(struct spaces *spaces, uint32_t parent_pid, uint32_t child_pid);
void spaces_exec(struct spaces *spaces, uint32_t pid);
void spaces_exit(struct spaces *spaces, uint32_t pid);

/* After a loss of notices. */
void spaces_forget_all(struct spaces *spaces);

/* Borrowed. That of a process not seen before is empty and incomplete. */
struct address_space *spaces_get(struct spaces *spaces, uint32_t pid);

/* The path of @pid's program, or NULL. */
const char *spaces_program_path(struct spaces *spaces, uint32_t pid);

/* Fills in @target, or returns false for a process that nobody samples. */
typedef bool (*target_describer)(void *data, uint32_t pid, struct target *target);

/* Opens the files mapped since the last call that still are, before they can be deleted. */
void spaces_open_new_files(struct spaces *spaces, target_describer describe, void *data);

/* Every few seconds, lets go of what the processes that load libraries have since unloaded. */
void spaces_review_loaders(struct spaces *spaces, uint64_t now_ns, target_describer describe,
			   void *data);

/* Whether @file is open, or will not open through @target. If neither, it is now opening. */
bool spaces_settle_file(struct spaces *spaces, struct mapped_file *file,
			const struct target *target);

/* Whether @space is being listed from /proc, which this starts unless it was done too recently. */
bool spaces_start_listing(struct spaces *spaces, struct address_space *space,
			  const struct target *target);
