/*
 * What the kernel side saw of a thread's wait. That is recorded with its stack; what it means is
 * decided when someone asks, since that takes the names of the frames.
 */
#pragma once

#include "daemon/capture/code/module.h"

/* What a futex's operation and value would make it, if it belongs to glibc. */
enum futex_shape {
	FUTEX_SHAPE_NONE,
	FUTEX_SHAPE_MUTEX,	 /* untimed, contended */
	FUTEX_SHAPE_TIMED_MUTEX, /* or a writer who waits for readers */
	FUTEX_SHAPE_OWNED, /* the futex holds its owner's TID: robust or priority-inheriting */
	FUTEX_SHAPE_WRITE_LOCKED,
	FUTEX_SHAPE_SEMAPHORE,
};

/* The stall detector tells kinds of poll apart by these: a whole subject, and the start of one. */
#define SUBJECT_ONE_DESCRIPTOR "1 descriptor"
#define SUBJECT_EPOLL "epoll"

/* It has no padding, so that it can be compared as bytes. All zeros says nothing. */
struct wait_facts {
	uint8_t kind;	     /* an enum lock_kind, going by the system call alone */
	uint8_t shape;	     /* an enum futex_shape */
	uint16_t flags;	     /* of enum wait_flag */
	uint32_t holder_tid; /* the thread named where the owner would be; or the one joined */
	uint64_t address;    /* of the futex; in a sample, of what may be a spinlock */
	uint64_t owner_addr; /* identifies the lock waited for, or in a sample the one held */
	text_t *subject;     /* a path, a peer, a child; may be NULL */
	struct site *symbol; /* @address as data of a module; may be NULL */
};

/* Makes @to a copy of @from, which may be NULL, with references of its own. */
void wait_facts_assign(struct wait_facts *to, const struct wait_facts *from);
bool wait_facts_are_empty(const struct wait_facts *facts);
guint wait_facts_hash(const void *data);
gboolean wait_facts_equal(const void *a, const void *b);
