/*
 * A profile: how long each thread spent in each stack and state. Live data and imported files
 * both become one, and every summary and export reads one.
 *
 * Modules, functions, frames and stacks are interned and named by dense indexes. The profile
 * copies every string given to it, made valid UTF-8; what it returns lives as long as it does.
 * It belongs to one thread at a time. Stores and saved files hold the enums by number, so a new
 * value goes at the end, in a new version of those formats.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct profile;

enum thread_state {
	STATE_RUNNING,
	STATE_SPINNING, /* running in a lock's loop */
	STATE_RUNNABLE,
	STATE_BLOCKED,
	STATE_WAITING, /* blocked on a synchronisation primitive */
	N_THREAD_STATES,
};

/* Why the walk of a stack stopped short of its thread's entry point. */
enum truncation {
	TRUNCATION_STACK_LIMIT, /* the stack goes on past the bytes that were copied */
	TRUNCATION_NO_MAPPING,	/* an address in no known mapping */
	TRUNCATION_NO_FILE,	/* a file that could not be opened or read in time */
	TRUNCATION_NO_RULE,	/* code with neither unwind rules nor a frame pointer */
	TRUNCATION_BAD_RULE,	/* a rule that cannot be followed, or leads backwards */
	TRUNCATION_UNSUPPORTED, /* a 32-bit process */
	N_TRUNCATIONS,
};

/* Markers stand where frames are missing. Each is the outermost frame of its stack. */
#define MARKER_TRUNCATED "[truncated]"
#define MARKER_UNSAMPLED "[unsampled]"
#define MARKER_UNAVAILABLE "[stack unavailable]"
#define MARKER_OTHER "[other]" /* rare stacks of old history; their leaf may follow it */

enum function_kind {
	FUNCTION_NATIVE,
	FUNCTION_KERNEL,
	FUNCTION_JIT, /* compiled at run time, or interpreted */
	FUNCTION_MARKER,
};

/* How the problem of an interpreter starts, if its frames cannot be read. */
#define PROBLEM_OF_CPYTHON "CPython "

struct profile_module {
	const char *name;     /* "libc.so.6", "kernel", "[vdso]"; "" when unknown */
	const char *path;     /* may be NULL, like all below */
	const char *build_id; /* in hex */
	const char *problem;  /* why it lacks names, when installing its debug file is no remedy */
};

struct profile_function {
	const char *name; /* without a symbol: "module+0xoffset" */
	const char *file; /* where it is defined; may be NULL */
	uint32_t module;
	enum function_kind kind;
	bool unnamed;
};

struct profile_frame {
	uint32_t function;
	bool inlined;		 /* into the frame above it */
	const char *file;	 /* of @line; may be NULL */
	uint32_t line;		 /* 0 when unknown */
	uint64_t elf_vaddr;	 /* 0 when unknown, and for kernel frames */
	uint32_t offset;	 /* of the address, from the start of the function that holds it */
	const char *instruction; /* may be NULL */
};

/* A stack is its innermost frame on top of a shorter stack, whose index is lower. */
#define STACK_EMPTY 0
struct profile_stack {
	uint32_t caller;
	uint32_t frame;
};

/* One program image: a PID that execs, or is reused, is several processes. */
struct profile_process {
	uint32_t pid; /* 0 when unknown */
	int64_t start_unix_ns;
	const char *comm;
	const char *exe; /* may be NULL, like the strings below */
	const char *cmdline;
	const char *cgroup;
	const char *unit;
	const char *container;
	bool exited;
	bool children_at_least; /* @n_children is the larger of two counts that may overlap */
	/* Its descendants that ran in the period but are not in this profile. */
	uint32_t n_children;
	uint64_t children_running_ns;

	uint64_t id; /* the same in every profile that has this image; 0 when unknown */
	/* Their PIDs, the parent's first; one that has exited has the Unix millisecond: "81@1500
	 * 1". */
	const char *ancestors;
	/* Who could have ptraced it through all of its time in this profile, if anyone. */
	bool has_owner;
	uint32_t owner_uid;
	uint32_t owner_gid;

	int64_t ended_unix_ns; /* by its exit or an exec; 0 while it lives, and when unknown */
};

struct profile_thread {
	uint32_t process;
	uint32_t tid; /* 0 when unknown, and for dead threads that old history keeps by name */
	const char *name;
	bool exited;
	uint64_t lost; /* samples */
	/* A stall this long would have been seen anywhere in the period; 0: none was looked for. */
	uint64_t shortest_stall_ns;
	uint64_t stalls_dropped; /* found, but not kept for want of room */
};

/* What a thread can wait for. */
enum lock_kind {
	LOCK_NONE,
	LOCK_MUTEX,
	LOCK_CONDITION,
	LOCK_RWLOCK,
	LOCK_SEMAPHORE,
	LOCK_JOIN,
	LOCK_BARRIER,
	LOCK_SPINLOCK,
	LOCK_FUTEX,
	LOCK_OTHER, /* a program's own, known by its call path */
	LOCK_SOCKET,
	LOCK_PIPE,
	LOCK_FILE,
	LOCK_FILE_LOCK,
	LOCK_POLL,
	LOCK_CHILD,
	LOCK_GIL, /* CPython's global interpreter lock */
	N_LOCK_KINDS,
};

/* Whether it is a synchronisation primitive, so that blocked time on it is waiting time. */
static inline bool lock_kind_is_primitive(enum lock_kind kind)
{
	return (kind != LOCK_NONE && kind <= LOCK_OTHER) || kind == LOCK_GIL;
}

/* The lock with index 0 stands for none. */
#define NO_LOCK 0
struct profile_lock {
	enum lock_kind kind;
	uint32_t pid;	  /* whose it is; 0 for one that processes share, known by name alone */
	uint64_t address; /* 0 when it has none */
	const char *name; /* a symbol, a path, a peer; NULL where the address is all there is */
};

enum wait_flag {
	WAIT_STUCK = 1 << 0,	       /* held up by someone else, rather than waiting for work */
	WAIT_UNINTERRUPTIBLE = 1 << 1, /* state D */
	WAIT_THROTTLED = 1 << 2,       /* runnable, in a cgroup that has used up its CPU quota */
	WAIT_STOPPED = 1 << 3,	       /* by a signal, a debugger or the freezer */
	WAIT_TIMED = 1 << 4,	       /* on a futex, with a time limit */
	WAIT_HOLDER_GONE = 1 << 5,     /* the mutex's owner is no longer a thread of the process */
	WAIT_AT_LEAST = 1 << 6,	       /* the wait began before the daemon did */
};

/* Why a thread is not making progress. All zeros where that is not known, or it is. */
struct profile_wait {
	uint32_t lock;
	uint32_t holder_tid; /* of a mutex or write lock, or the thread joined; 0 when unknown */
	uint32_t flags;
};

struct profile_entry {
	uint32_t thread;
	uint32_t stack;
	enum thread_state state;
	const char *title; /* the process's command line at the time; may be NULL */
	uint64_t samples;
	uint64_t ns;
	struct profile_wait wait;
	uint32_t truncation; /* an enum truncation plus one; 0 for a whole stack, or if unknown */
};

/* Where a thread was while it held a lock that others waited for. It may be outside the profile. */
struct profile_holding {
	uint32_t lock;
	uint32_t tid;
	const char *name; /* the thread's */
	uint32_t stack;
	enum thread_state state;
	uint64_t samples;
	uint64_t ns;
};

/* A living thread at the end of the period. Only a profile fresh from the daemon has these. */
struct profile_presence {
	uint32_t thread;
	uint32_t stack; /* of a running thread, that of its latest sample */
	enum thread_state state;
	struct profile_wait wait;
	uint64_t waited_ns; /* 0 while it runs */
};

/*
 * An episode in which a thread stayed away from its idle wait for far longer than is usual for it.
 * A profile has the stalls that overlap its period, each whole. Two rows with the same thread and
 * overlapping times are one stall, seen while it went on and again later.
 */
struct profile_stall {
	uint32_t thread;
	int64_t start_unix_ns;
	uint64_t duration_ns;
	uint64_t uncertainty_ns; /* the true start and duration are within this, either way */
	uint64_t usual_ns;	 /* the thread's ordinary absence; 0 when unknown */
	bool ongoing;		 /* its end was not seen: it lasted at least this long */
	enum thread_state state; /* for most of it */
	uint64_t running_ns;
	uint64_t runnable_ns;
	uint64_t samples;
	uint32_t stack;		  /* the call path common to its samples */
	uint32_t heaviest_stack;  /* the whole stack in which most of it was spent */
	uint32_t idle_stack;	  /* the wait that it stayed away from */
	struct profile_wait wait; /* what it waited for longest */
	const char *holder_name;  /* of that lock; may be NULL, like @child_command */
	uint32_t holder_stack;
	uint32_t child_pid; /* the child that it waited for; 0: none */
	const char *child_command;
};

/* A part of the period in which nothing was recorded. Gaps are in order and do not touch. */
struct profile_gap {
	int64_t since_unix_ns;
	int64_t until_unix_ns;
};

enum series_id {
	SERIES_PERIOD, /* the profile's own period */
	SERIES_RECENT, /* up to SERIES_RECENT_NS before now, whatever the period */
	N_SERIES,
};

#define SERIES_RECENT_NS (INT64_C(1000000000) * 15 * 60)
#define SERIES_MAX_BUCKETS 1024
#define SERIES_WHOLE 1000000 /* the share of a thread that is in one state all the time */

/* A stretch of time, cut into equal buckets. */
struct profile_axis {
	int64_t since_unix_ns;
	int64_t until_unix_ns;
	uint32_t n_buckets; /* 0: the profile has no such series */
};

/*
 * How much of its time a thread spent in a state, in @n_buckets like buckets from @bucket on.
 * Buckets without a point are 0. Running includes spinning, and blocked includes waiting;
 * SERIES_RECENT has no points for spinning and waiting themselves.
 */
struct profile_point {
	enum series_id series;
	uint32_t thread;
	enum thread_state state;
	uint32_t bucket;
	uint32_t n_buckets;
	uint32_t mean;	  /* out of SERIES_WHOLE, which threads kept by name can exceed */
	uint32_t peak;	  /* the highest mean over about a second; at least @mean */
	uint32_t peak_ms; /* when that was, from the start of the bucket */
};

struct profile_quality {
	uint64_t samples;
	uint64_t lost;	    /* taken, but not recorded */
	uint64_t truncated; /* samples under MARKER_TRUNCATED */
	uint64_t unnamed;   /* samples whose leaf has no name */
	uint64_t truncated_by[N_TRUNCATIONS];
	double cpu_hz; /* the rates achieved; 0 when unknown */
	double sweep_hz;
};

struct profile_info {
	int64_t since_unix_ns; /* the period covered; both 0 when unknown */
	int64_t until_unix_ns;
	bool counts_only;   /* its source has counts and no times: every ns is 0 */
	bool kernel_hidden; /* kernel frames were withheld from the one who asked */
	uint32_t n_cpus;    /* of the host; 0 when unknown */
	struct profile_quality quality;
	struct profile_axis axes[N_SERIES];

	/* Of a saved profile: the options that chose what it holds, as typed; may be NULL. */
	const char *exported_with;
	uint32_t exported_states; /* a bit for each state that they kept; 0: all */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
typedef struct profile profile_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(profile_t, profile_free)

const struct profile_info *profile_get_info(const struct profile *profile);
void profile_set_info(struct profile *profile, const struct profile_info *info);

uint32_t profile_intern_module(struct profile *profile, const struct profile_module *module);
uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function);
uint32_t profile_intern_frame(struct profile *profile, const struct profile_frame *frame);
uint32_t profile_intern_marker(struct profile *profile, const char *marker); /* gives a frame */
uint32_t profile_intern_stack(struct profile *profile, uint32_t caller, uint32_t frame);

uint32_t profile_add_process(struct profile *profile, const struct profile_process *process);
uint32_t profile_add_thread(struct profile *profile, const struct profile_thread *thread);

/* These replace a row. */
void profile_set_process(struct profile *profile, uint32_t index,
			 const struct profile_process *process);
void profile_set_thread(struct profile *profile, uint32_t index,
			const struct profile_thread *thread);

uint32_t profile_intern_lock(struct profile *profile, const struct profile_lock *lock);

/* Makes room for about so many rows in all, which spares the copies of growing step by step. */
void profile_reserve(struct profile *profile, uint32_t n_frames, uint32_t n_stacks,
		     uint32_t n_entries);

/* These add to the row that differs only in its samples and time, if there is one. */
void profile_add_entry(struct profile *profile, const struct profile_entry *entry);
void profile_add_entries(struct profile *profile, const struct profile_entry *entries,
			 uint32_t count); /* quicker than one at a time */
void profile_add_holding(struct profile *profile, const struct profile_holding *holding);

void profile_add_presence(struct profile *profile, const struct profile_presence *presence);
void profile_add_stall(struct profile *profile, const struct profile_stall *stall);
void profile_add_gap(struct profile *profile, const struct profile_gap *gap);
void profile_add_point(struct profile *profile, const struct profile_point *point);

/* Sets the quality's samples, truncated and unnamed from the entries. */
void profile_count_quality(struct profile *profile);

/*
 * Each table is an array that may move when something is added to it. @count may be NULL. Within
 * a profile, equal strings have the same address.
 */
const struct profile_module *profile_modules(const struct profile *profile, uint32_t *count);
const struct profile_function *profile_functions(const struct profile *profile, uint32_t *count);
const struct profile_frame *profile_frames(const struct profile *profile, uint32_t *count);
const struct profile_stack *profile_stacks(const struct profile *profile, uint32_t *count);
const struct profile_process *profile_processes(const struct profile *profile, uint32_t *count);
const struct profile_thread *profile_threads(const struct profile *profile, uint32_t *count);
const struct profile_entry *profile_entries(const struct profile *profile, uint32_t *count);
const struct profile_lock *profile_locks(const struct profile *profile, uint32_t *count);
const struct profile_holding *profile_holdings(const struct profile *profile, uint32_t *count);
const struct profile_presence *profile_presences(const struct profile *profile, uint32_t *count);
const struct profile_stall *profile_stalls(const struct profile *profile, uint32_t *count);
const struct profile_gap *profile_gaps(const struct profile *profile, uint32_t *count);
const struct profile_point *profile_points(const struct profile *profile, uint32_t *count);

/* The length of the period less its gaps: what a rate is to be taken over. */
uint64_t profile_covered_ns(const struct profile *profile);

/* From a process that had @pid at @since_unix_ns or later. */
bool profile_process_descends_from(const struct profile_process *process, uint32_t pid,
				   int64_t since_unix_ns);

/* The part of @stack that ends in its leaf: off the CPU that is the last user frame, if any. */
uint32_t profile_leaf_stack(const struct profile *profile, uint32_t stack, enum thread_state state);

const char *thread_state_name(enum thread_state state);
const char *lock_kind_name(enum lock_kind kind);
const char *truncation_name(enum truncation truncation);

/* V8 marks a function's name with its tier: ~ interpreted, ^ baseline, + Maglev, * optimised. */
static inline const char *function_name_without_tier(enum function_kind kind, const char *name)
{
	bool marked = *name == '~' || *name == '^' || *name == '+' || *name == '*';

	return name + (kind == FUNCTION_JIT && marked && name[1]);
}

static inline bool thread_state_is_on_cpu(enum thread_state state)
{
	return state == STATE_RUNNING || state == STATE_SPINNING;
}

#define PROFILE_ERROR (profile_error_quark())
GQuark profile_error_quark(void);

enum profile_error {
	PROFILE_ERROR_INVALID,	/* a malformed encoding, file or option */
	PROFILE_ERROR_NO_MATCH, /* a selection that picks nothing */
};
