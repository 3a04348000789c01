#include "daemon/capture/waits/rules.h"

#include <fnmatch.h>

static const struct wait_rule built_in[] = {
	/* glibc. Several of its functions end in a jump, which leaves only the inner name. */
	{"pthread_mutex_*lock", LOCK_MUTEX, true},
	{"__pthread_mutex_*lock*", LOCK_MUTEX, true},
	{"__lll_lock_wait_private", LOCK_MUTEX, false, "inside the C library"},
	{"pthread_cond_*wait", LOCK_CONDITION, true},
	{"pthread_rwlock_*lock", LOCK_RWLOCK, true},
	{"sem_*wait", LOCK_SEMAPHORE, true},
	{"__new_sem_wait*", LOCK_SEMAPHORE, true},
	{"pthread_barrier_wait", LOCK_BARRIER, true},
	{"pthread_spin_lock", LOCK_SPINLOCK, true},

	/* PostgreSQL. */
	{"ProcSleep", LOCK_OTHER, false, "PostgreSQL heavyweight lock"},
	{"LWLockAcquire*", LOCK_OTHER, false, "PostgreSQL LWLock"},
	{"LockBufferForCleanup", LOCK_OTHER, false, "PostgreSQL buffer pin"},
	{"SyncRepWaitForLSN", LOCK_OTHER, false, "PostgreSQL synchronous standby"},
	{"s_lock", LOCK_SPINLOCK, false, "PostgreSQL spinlock"},

	/* Runtimes whose locks record no owner. */
	{"std::sys::*::Mutex::lock_contended", LOCK_MUTEX},
	{"<std::sys::*::Mutex>::lock_contended", LOCK_MUTEX},
	{"*std::sys::*::RwLock*::*_contended", LOCK_RWLOCK},
	{"ObjectMonitor::enter", LOCK_OTHER, false, "Java monitor"},

	/* Pools whose idle threads queue on a lock. */
	{"apr_proc_mutex_lock", LOCK_NONE},
	{"IOThreadMain", LOCK_NONE},
};

struct wait_rules {
	GArray *rules;
	GStringChunk *strings;
};

/* Cuts @text into the fields of @rule. */
static bool rule_parse(char *text, struct wait_rule *rule)
{
	char *rest = NULL;
	const char *pattern = strtok_r(text, " \t", &rest);
	const char *kind = pattern ? strtok_r(NULL, " \t", &rest) : NULL;

	if (!kind)
		return false;
	*rule = (struct wait_rule){pattern, LOCK_NONE, false, *g_strstrip(rest) ? rest : NULL};
	if (strcmp(kind, "idle") == 0)
		return !rule->name;
	for (rule->kind = LOCK_NONE + 1; rule->kind < LOCK_GIL; rule->kind++)
		if (strcmp(kind, lock_kind_name(rule->kind)) == 0)
			return true;
	return false;
}

bool wait_rule_is_valid(const char *text)
{
	g_autofree char *copy = g_strdup(text);
	struct wait_rule rule;

	return rule_parse(copy, &rule);
}

struct wait_rules *wait_rules_new(const char *const *texts)
{
	struct wait_rules rules = {g_array_new(false, false, sizeof(struct wait_rule)),
				   g_string_chunk_new(256)};
	struct wait_rule rule;

	for (; texts && *texts; texts++)
		if (rule_parse(g_string_chunk_insert(rules.strings, *texts), &rule))
			g_array_append_val(rules.rules, rule);
	g_array_append_vals(rules.rules, built_in, G_N_ELEMENTS(built_in));
	return g_atomic_rc_box_dup(sizeof(rules), &rules);
}

struct wait_rules *wait_rules_ref(struct wait_rules *rules)
{
	return g_atomic_rc_box_acquire(rules);
}

static void wait_rules_clear(void *data)
{
	struct wait_rules *rules = data;

	g_array_unref(rules->rules);
	g_string_chunk_free(rules->strings);
}

void wait_rules_unref(struct wait_rules *rules)
{
	if (rules)
		g_atomic_rc_box_release_full(rules, wait_rules_clear);
}

const struct wait_rule *wait_rules_find(const struct wait_rules *rules, const char *function)
{
	for (size_t i = 0; i < rules->rules->len; i++) {
		const struct wait_rule *rule = &g_array_index(rules->rules, struct wait_rule, i);

		/* Nearly every function fails on the literal start, which is far cheaper to try. */
		if (strncmp(rule->pattern, function, strcspn(rule->pattern, "*?[\\")) == 0 &&
		    fnmatch(rule->pattern, function, 0) == 0)
			return rule;
	}
	return NULL;
}
