/*
 * Capture: samples every thread in this PID namespace and keeps a timeline of the recent past.
 *
 * It runs on threads of its own. Every function here but capture_free() may be called from any
 * thread, at the same time as others, and none of them delays sampling.
 */
#pragma once

#include "daemon/capture/filter/rules.h"
#include "daemon/capture/governor/budgets.h"
#include "daemon/capture/pinning.h"
#include "daemon/profile/selection.h"

#include <sys/types.h>

#define CAPTURE_ERROR (capture_error_quark())
GQuark capture_error_quark(void);

/* Each comes with one line for a person: the thing, the cause, the remedy. */
enum capture_error {
	CAPTURE_ERROR_FAILED,
	CAPTURE_ERROR_NO_MATCH,
	CAPTURE_ERROR_DENIED,
	CAPTURE_ERROR_LIMIT,
	CAPTURE_ERROR_EXCLUDED, /* by an include or exclude rule */
};

#define CAPTURE_DEFAULT_HZ 99
#define CAPTURE_MAX_HZ 10000
#define CAPTURE_DEFAULT_SWEEP_HZ 19
#define CAPTURE_DEFAULT_TIMELINE_BYTES ((size_t)64 << 20)

struct capture;
struct capture_lease;

struct capture_options {
	unsigned int frequency_hz;
	unsigned int sweep_hz; /* the highest; it falls when sweeps are dear */
	bool on_demand;	       /* sample only what a lease selects */
	bool record_command_lines;
	size_t timeline_bytes;
	struct budgets budgets;
	const char *const *wait_rules;	   /* each "PATTERN KIND [NAME]"; may be NULL */
	const char *const *pins;	   /* each "UNIT HZ"; may be NULL */
	struct filter_rules *filter_rules; /* may be NULL */
	const char *const *debug_dirs;	   /* NULL: the default */
	const char *debuginfod_cache;	   /* may be NULL */
	/* Called, on any thread, for a file that has a build ID and no DWARF. May be NULL. */
	void (*want_debug_file)(const char *build_id, void *context);
	void *context;
	const char *proc_root; /* NULL: /proc */
};

/* Who asks. Without @privileged: no kernel frames, and only what @uid and @gid could ptrace. */
struct viewer {
	bool privileged;
	uid_t uid;
	gid_t gid;
};

struct capture_counter {
	const char *name; /* static, like @help */
	const char *help;
	uint64_t value;
};

struct capture_status {
	uint64_t uptime_ns;
	uint64_t history_ns;	   /* how far back the timeline reaches */
	unsigned int frequency_hz; /* the timer's, which leases raise */
	double sweep_hz;	   /* achieved */
	uint64_t processes;
	uint64_t threads;
	uint64_t modules;
	uint64_t leases;
	uint64_t cpu_samples;
	uint64_t walked_samples; /* of those, the ones whose user stack the kernel walked */
	uint64_t sweeps;
	uint64_t timeline_bytes;
	uint64_t unwind_table_bytes;
	uint64_t bpf_map_bytes;
	uint64_t bpf_run_ns;   /* 0 unless the kernel keeps BPF statistics */
	pid_t worker_pids[2];  /* 0 where none runs */
	uint64_t bpf_timed_ns; /* the sampler and the programs on fork, exec and exit */
	struct governor_status governor;
	struct pins_status pins;
	size_t n_losses;
	struct capture_counter losses[32];
};

/* Returns once sampling has begun and every thread has been seen. */
struct capture *capture_new(const struct capture_options *options, GError **error);

/*
 * Takes the rates, the limits, the rules and record_command_lines from @options, and keeps the
 * timeline. They hold once this returns. The other options are fixed at the start.
 */
void capture_reconfigure(struct capture *capture, const struct capture_options *options);

/* Makes calls in progress, and later ones, return soon. */
void capture_interrupt(struct capture *capture);

/* No call may be in progress, and no lease left. */
void capture_free(struct capture *capture);

/*
 * Samples what @selection picks at @frequency_hz (0: the base rate) until the lease is freed. Fails
 * if it names a PID or TID that does not exist or that @viewer may not see.
 */
struct capture_lease *capture_attach(struct capture *capture, const struct selection *selection,
				     const struct viewer *viewer, unsigned int frequency_hz,
				     GError **error);

/* Does not block. */
void capture_lease_free(struct capture_lease *lease);

/* Whether a process that the lease selects is alive. Does not block. */
bool capture_lease_is_alive(const struct capture_lease *lease);

/* Times are on CLOCK_MONOTONIC. The selection's own period is not looked at. */
struct capture_request {
	const struct selection *selection;
	struct viewer viewer;
	const struct capture_lease *lease; /* if not NULL, the period is its life so far */
	uint64_t since_ns;		   /* the period begins no earlier */
	uint64_t until_ns;		   /* 0: this instant */
	uint64_t last_ns;		   /* and is no longer; 0: no limit */
	int64_t unix_offset_ns;		   /* to date the profile by */
	bool is_patient; /* waits much longer for names, for an answer that will be kept */
	bool is_fresh;	 /* a query has just brought these threads up to date */
	/* If not NULL, the presences are of @until_ns, and this gets a struct testimony for each.
	 */
	GArray *testimonies;
};

/*
 * The profile of as much of the period as the timeline has. If it has no threads, @no_match says
 * why. Blocks while stacks are unwound and named, for a few seconds at most.
 */
struct profile *capture_query(struct capture *capture, const struct capture_request *request,
			      GError **no_match);

/* The timeline is complete from this time on. */
uint64_t capture_get_reach_ns(struct capture *capture);

/*
 * For the keeper of history: the timeline from @stored_ns on is not to be shed for memory, and
 * keeping it has taken @cpu_ns so far. Does not block.
 */
void capture_note_history(struct capture *capture, uint64_t stored_ns, uint64_t cpu_ns);

/* The error for a PID or TID that the viewer may not see. */
void capture_set_denied(const struct selection *selection, GError **error);

/* Counts the capture thread's rounds, and has it make another at once unless it has stalled. */
uint64_t capture_prod(struct capture *capture);

/* Waits 20 ms at most, for figures that are fresh. */
void capture_get_status(struct capture *capture, struct capture_status *status);

/*
 * Whether the rules now leave out a thread that @selection picks by its number, its process's name
 * or its cgroup. If so, or if that cannot be told, @error says why.
 */
bool capture_find_exclusion(struct capture *capture, const struct selection *selection,
			    const struct viewer *viewer, GError **error);

struct capture_exclusions {
	struct filter_rules *rules; /* a reference; NULL where there are none */
	bool is_counted;	    /* the next two are set */
	uint64_t processes;	    /* now, of those that the viewer may see */
	uint64_t threads;
	uint64_t samples;    /* not taken, since the start */
	uint64_t running_ns; /* that they stand for */
};

/* Visits every thread, unless @viewer is NULL or there are no rules. */
void capture_get_exclusions(struct capture *capture, const struct viewer *viewer,
			    struct capture_exclusions *exclusions);
