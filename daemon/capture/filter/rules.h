/* The include_* and exclude_* settings: checked, named for people, and compiled for the kernel. */
#pragma once

#include "bpf/filter_shared.h"

#include <glib.h>
#include <stdint.h>

struct filter_rules;

/* Rules are added before the set is shared. From then on any thread may read it. */
struct filter_rules *filter_rules_new(void);
struct filter_rules *filter_rules_ref(struct filter_rules *rules);
void filter_rules_unref(struct filter_rules *rules);
typedef struct filter_rules filter_rules_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(filter_rules_t, filter_rules_unref)

/* Adds a rule for each word of @value. @origin, which may be NULL, says where it was written. */
bool filter_rules_add(struct filter_rules *rules, enum filter_subject subject, bool excludes,
		      const char *value, const char *origin, GError **error);

size_t filter_rules_count(const struct filter_rules *rules);

/* Such as "exclude_units = vault (/etc/profd.conf:3)". */
const char *filter_rules_describe(const struct filter_rules *rules, size_t index);

/* Why a task that matches the rules in @matched is left out, and what to do about that. */
char *filter_rules_explain(const struct filter_rules *rules, uint64_t matched);

const struct filter *filter_rules_compiled(const struct filter_rules *rules);
