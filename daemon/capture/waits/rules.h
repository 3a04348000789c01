/*
 * Rules that tell from a call path what a thread waits for. The system call alone can mislead: a
 * PostgreSQL backend queued on a lock sits in epoll_wait() just like an idle one.
 */
#pragma once

#include "daemon/profile/profile.h"

struct wait_rules;

struct wait_rule {
	const char *pattern; /* a glob, for the name of a function */
	enum lock_kind kind; /* LOCK_NONE: a wait under that function is idle, whatever it is on */
	bool is_primitive;   /* one of the C library's, where the futex says which lock it is */
	const char *name;    /* of the lock; NULL: the function's */
};

/* Whether @text is "PATTERN KIND [NAME]". */
bool wait_rule_is_valid(const char *text);

/* The built-in rules, after the valid @texts, which may be NULL. Any thread may read them. */
struct wait_rules *wait_rules_new(const char *const *texts);
struct wait_rules *wait_rules_ref(struct wait_rules *rules);
void wait_rules_unref(struct wait_rules *rules); /* lets go of one reference */

/* The first that matches, or NULL. */
const struct wait_rule *wait_rules_find(const struct wait_rules *rules, const char *function);
