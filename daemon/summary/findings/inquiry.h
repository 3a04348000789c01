/* What the rules share. A new finding is a file with a rule, and a row of the table in findings.c.
 */
#pragma once

#include "daemon/profile/duration.h"
#include "daemon/summary/findings/findings.h"

enum severity {
	SEVERITY_CRITICAL,
	SEVERITY_WARNING,
	SEVERITY_INFO,
};

struct inquiry {
	const struct view *view;
	const struct holders *holders;
	const struct report_origin *origin;
	enum findings_audience audience;
	GHashTable *explained_locks; /* by an earlier rule, so that later ones keep quiet */
	GStringChunk *phrases;
	GArray *found;
	uint32_t rule;		    /* the one that is running */
	bool explained_unnamed_jit; /* these two keep poor-data quiet */
	bool explained_truncation;
};

typedef void finding_rule(struct inquiry *inquiry);

finding_rule find_deadlocks;
finding_rule find_stopped;
finding_rule find_contention;
finding_rule find_stalls;
finding_rule find_gil;
finding_rule find_native_python;
finding_rule find_uninterruptible;
finding_rule find_spinning;
finding_rule find_cpu_starvation;
finding_rule find_hot_function;
finding_rule find_unnamed_jit;
finding_rule find_jvm_without_pointers;
finding_rule find_poor_data;

/* A rule reports its worst case first. The result is borrowed, for adding evidence to. */
json_t *finding_add(struct inquiry *inquiry, enum severity severity, uint32_t thread,
		    const char *text, const char *next_command);

/* Shows the stack of @entry under @finding, with @caption above it. */
void finding_add_evidence(const struct inquiry *inquiry, json_t *finding, const char *caption,
			  uint32_t tid, const struct profile_entry *entry);

/* The same for a list of names, which it takes. */
void finding_add_frames(json_t *finding, const char *caption, uint32_t tid, json_t *frames);

/* Whether @weight is at least @ns, or where there are only counts, enough samples to go by. */
bool inquiry_is_enough(const struct inquiry *inquiry, uint64_t weight, uint64_t ns);
