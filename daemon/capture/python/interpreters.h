/*
 * Finds the processes that run CPython, and tells the BPF programs where its state is.
 *
 * Any stack that passes through the interpreter's file gives that away, whatever the file is
 * called. One that is called python or libpython is looked at as soon as it is mapped.
 */
#pragma once

#include "daemon/capture/code/locator.h"
#include "daemon/capture/kernel/feed.h"
#include "daemon/capture/kernel/sweeper.h"
#include "daemon/capture/timeline/tracker.h"

struct interpreters;

struct interpreters_parts {
	struct profd_bpf *bpf;
	struct sweeper *sweeper;
	struct tracker *tracker;
	struct spaces *spaces;
	struct modules *modules;
};

struct interpreters *interpreters_new(const struct interpreters_parts *parts);
void interpreters_free(struct interpreters *interpreters);

void interpreters_note_mapping(struct interpreters *interpreters,
			       const struct mapping_notice *notice);

/* Returns whether the native stack @sites passes through an interpreter that can be read. */
bool interpreters_note_stack(struct interpreters *interpreters, struct process *process,
			     const struct record *record, const struct locator *locator,
			     const GPtrArray *sites);

/* Goes on with new mappings, and has the sleeping threads of new interpreters observed again. */
void interpreters_resume(struct interpreters *interpreters, target_describer describe, void *data);

/* The sweeper's ticket for the last such observation; 0 if there was none. */
uint64_t interpreters_ticket(const struct interpreters *interpreters);
