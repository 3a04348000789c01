/* The rules that keep tasks from being profiled, in the form in which the kernel applies them. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* A set of rules is a word with a bit for each. The last bit stands for FILTER_MAX_DEPTH. */
#define FILTER_MAX_RULES 60
#define FILTER_TOO_DEEP (1ULL << 63)
#define FILTER_MAX_DEPTH 32
#define FILTER_MAX_TERMS 256
#define FILTER_TEXT_BYTES 8192
#define FILTER_NAME_BYTES 256

enum filter_subject {
	FILTER_UNIT,
	FILTER_CGROUP,
	FILTER_USER,
};

/* A rule for a unit or a user is one term. One for a cgroup has a term for each name in its path.
 */
struct filter_term {
	__u32 value; /* a UID, or where a glob starts in the text */
	__u8 subject;
	__u8 rule;
	__u16 level; /* of a cgroup's name; the root is at 0 */
};

struct filter {
	__u64 excluding;
	__u64 including;
	__u64 of_cgroups;
	__u32 n_terms;
	struct filter_term terms[FILTER_MAX_TERMS];
	char text[FILTER_TEXT_BYTES];
};

/* What the iterator writes for each thread that is left out. */
struct excluded_thread {
	__u64 matched; /* the rules */
	__u64 cgroup_id;
	__u32 generation;
	__u32 pid;
	__u32 tid;
	__u32 uid;
	char process_comm[16];
};

static inline bool filter_excludes(const struct filter *filter, __u64 matched)
{
	return (matched & filter->excluding) ||
	       (filter->including && !(matched & filter->including));
}

/* A match of a glob, with * and ?, against a name. The two positions are the caller's to read. */
struct glob_match {
	__u64 glob_at;
	__u64 name_at;
	__u64 retry_glob_at; /* after the last star */
	__u64 retry_name_at; /* what that star has not yet taken; 0 before the first */
	bool matches;
};

#define GLOB_MAX_STEPS (FILTER_NAME_BYTES * FILTER_NAME_BYTES)

/* Takes the characters at the two positions. Returns whether the match is decided. */
static inline bool glob_match_step(struct glob_match *match, char wanted, char found)
{
	if (wanted == '*') {
		match->retry_glob_at = ++match->glob_at;
		match->retry_name_at = match->name_at;
	} else if (!found) {
		match->matches = !wanted;
		return true;
	} else if (wanted == found || wanted == '?') {
		match->glob_at++;
		match->name_at++;
	} else if (match->retry_name_at) {
		match->glob_at = match->retry_glob_at;
		match->name_at = ++match->retry_name_at;
	} else {
		return true;
	}
	return false;
}
