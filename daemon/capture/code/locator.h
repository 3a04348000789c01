/* Turns the runtime addresses of one stack into sites, setting off the reading that this takes. */
#pragma once

#include "bpf/shared.h"
#include "daemon/capture/code/spaces.h"

struct jits;
struct process;

struct locator {
	struct spaces *spaces;
	struct modules *modules;
	struct address_space *space;
	const struct target *target;
	const struct user_context *context;
	bool may_wait;
	struct jits *jits;
	struct process *process;
	uint64_t time_ns;

	/* Set when an answer has to wait: true until it is worth asking again. */
	const bool *busy;
	bool hurried; /* an answer would have been better for waiting */
};

enum address_kind {
	ADDRESS_INSTRUCTION,
	ADDRESS_RETURN, /* stands for the call, so the site is one byte before it */
	ADDRESS_GUESS,	/* perhaps a return address: no reason to doubt the mappings */
};

/* A new reference; NULL if nothing is mapped there, or if the locator is now busy. */
struct site *locator_find(struct locator *locator, uint64_t runtime_addr, enum address_kind kind);

/* A new reference to the variable at @runtime_addr; NULL if no module has it, or if now busy. */
struct site *locator_find_data(struct locator *locator, uint64_t runtime_addr);

/* Whether @site lies in a file that could not be read, as opposed to code without a file. */
bool site_is_unreadable(const struct site *site);
