/*
 * Processes and threads, living or dead. The timeline keeps them for as long as it mentions them.
 *
 * They are counted and changed by the capture thread alone. Queries read them from other threads:
 * the fields marked "label" under the labels lock, and those that never change.
 */
#pragma once

#include "daemon/capture/timeline/account.h"
#include "daemon/capture/timeline/cgroups.h"
#include "daemon/capture/waits/facts.h"

#include <stdatomic.h>

#define MAX_ANCESTORS 64

/* Who walks a process's user stacks. */
enum walker {
	WALKER_UNDECIDED,
	WALKER_KERNEL,
	WALKER_DAEMON,
};

/* A PID's tenure, through all its execs. Descendants keep it, to tell it from later ones. */
struct tenure {
	unsigned int refs;
	uint32_t pid;
	uint64_t ended_ns; /* label; 0 while it lasts */
};

struct process {
	unsigned int refs;
	uint32_t n_waiting_stacks;
	struct process_key key;
	size_t *identity_count; /* of processes and threads */

	/* Labels. */
	char comm[COMM_BYTES + 1];
	text_t *exe;
	text_t *title;
	struct cgroup_label *cgroup;
	struct tenure *tenure;
	struct tenure **ancestors; /* the parent first */
	uint32_t n_ancestors;
	uint32_t owner_uid;
	uint32_t owner_gid;
	uint64_t owner_since_ns;
	uint64_t ended_ns; /* 0 while it lives */
	bool exited;	   /* rather than having become another program */

	GHashTable *threads; /* by TID, while the tracker follows it */
	uint64_t cgroup_id;
	uint32_t parent_pid;
	uint32_t mount_ns;
	uint32_t uid;
	uint32_t gid;
	uint32_t inner_pid; /* in its own PID namespace */
	bool owner_known;
	bool awaits_jit;	  /* stacks wait for its perf map or jitdump to be read */
	bool just_forked;	  /* nothing has been seen of it but its fork */
	uint64_t exec_ends_by_ns; /* until then, its registers may be those of the old image */
	uint64_t begun_ns;	  /* its fork, or its exec if that was seen */
	enum walker walker;
	unsigned int stacks_with_pointers;
	bool python_in_stack;
	uint64_t python_announced_ns; /* to the BPF programs; 0: never */
};

/* Where a thread was at one moment. Any part may be missing. */
struct scene {
	GPtrArray *sites; /* its stack, leaf first */
	text_t *title;
	struct wait_facts facts;
};

/* A thread's latest known sleep, to recognise one that goes on after a brief wake-up. */
struct sleep {
	GPtrArray *sites; /* NULL: none */
	uint64_t since_ns;
	uint64_t running_ns;
	uint32_t sleeps;
};

struct thread {
	unsigned int refs;
	uint32_t tid;
	struct process *process;
	uint64_t start_ns;
	char comm[COMM_BYTES + 1]; /* label */
	text_t *runtime_name;	   /* label; may be NULL */

	uint64_t pid_ns;
	uint32_t inner_tid;
	uint64_t exit_futex;
	bool older_than_daemon; /* and not seen to move since */
	text_t *title;
	struct scene last_sample;
	uint64_t last_sample_ns;
	struct sleep last_sleep;
	struct account account;
	struct wait *wait; /* NULL while it runs */
	uint64_t exited_ns;
	uint32_t block_serial; /* the newest timeline block that lists it, and where */
	uint32_t block_index;

	struct watch *watch;	      /* for stalls; may be NULL */
	atomic_bool has_known_habits; /* so that a stall would be noticed */
	bool runs_goroutines;
};

/* Roughly, for a process or a thread, without its texts. */
#define IDENTITY_BYTES 328

struct process *process_new(const struct process_key *key, size_t *identity_count);
struct process *process_ref(struct process *process);
void process_unref(void *data);

/* From a process that had @pid at @since_ns or later. */
bool process_descends_from(const struct process *process, uint32_t pid, uint64_t since_ns);

/* Takes a reference to each. */
void process_set_ancestors(struct process *process, struct tenure *const *ancestors,
			   uint32_t count);

struct tenure *tenure_new(uint32_t pid);
struct tenure *tenure_ref(struct tenure *tenure);

guint process_key_hash(const void *data);
gboolean process_key_equal(const void *a, const void *b);
bool process_key_is_older(const struct process_key *a, const struct process_key *b);

/* Of those that are followed, which includes some that have exited; or NULL. */
static inline struct thread *process_find_thread(const struct process *process, uint32_t tid)
{
	return process->threads ? g_hash_table_lookup(process->threads, GUINT_TO_POINTER(tid))
				: NULL;
}

bool process_has_living_threads(const struct process *process);

struct thread *thread_new(struct process *process, const struct thread_status *status);
struct thread *thread_ref(struct thread *thread);
void thread_unref(void *data);

/* What its runtime calls it, or else the kernel. A label. */
static inline const char *thread_name(const struct thread *thread)
{
	return thread->runtime_name && *thread->runtime_name ? thread->runtime_name : thread->comm;
}

/* Lets go of the stacks that only a living thread needs. */
void thread_forget_stacks(struct thread *thread);

/* Makes @to a copy of @from, which may be NULL, with references of its own. */
void scene_assign(struct scene *to, const struct scene *from);
