#include "daemon/summary/findings/inquiry.h"

/* Beyond this many, only a kind's first finding is kept: --fail-on must still see it. */
#define MAX_FINDINGS 5
#define MAX_OF_A_KIND 3
#define MAX_EVIDENCE_FRAMES 32
#define ENOUGH_SAMPLES 50

/* They run in this order, which also breaks ties of severity. */
static const struct {
	const char *kind;
	finding_rule *run;
	bool survives_pruning; /* it needs neither true leaves nor all of a thread's time */
	bool needs_one_host;   /* it speaks of particular processes or threads */
} rules[] = {
	{"deadlock", find_deadlocks, true, true},
	{"stopped", find_stopped, true, true},
	{"contention", find_contention},
	{"gil", find_gil, false, true},
	{"stall", find_stalls, true, true},
	{"uninterruptible", find_uninterruptible, true},
	{"spinning", find_spinning},
	{"cpu-starvation", find_cpu_starvation},
	{"hot-function", find_hot_function},
	{"unnamed-jit", find_unnamed_jit, false, true},
	{"jvm-frame-pointers", find_jvm_without_pointers, false, true},
	{"poor-data", find_poor_data},
	{"native-python", find_native_python, true, true},
};

struct found {
	enum severity severity;
	uint32_t rule;
	json_t *json;
};

json_t *finding_add(struct inquiry *inquiry, enum severity severity, uint32_t thread,
		    const char *text, const char *next_command)
{
	static const char *const severities[] = {"critical", "warning", "info"};
	struct found found = {severity, inquiry->rule, json_object()};

	put_string(found.json, "kind", rules[inquiry->rule].kind);
	put_string(found.json, "severity", severities[severity]);
	put_string(found.json, "text", text);
	put_integer(found.json, "pid", view_process_of(inquiry->view, thread)->pid);
	put_integer(found.json, "tid", view_thread(inquiry->view, thread)->tid);
	put_string(found.json, "next_command", next_command);
	json_object_set_new(found.json, "evidence", json_array());
	g_array_append_val(inquiry->found, found);
	return found.json;
}

/* From the call into the runtime library out to the program's outermost function. */
static json_t *list_own_frames(const struct view *view, const struct profile_entry *entry)
{
	struct system_call_site site = wait_find_call_site(view, entry);
	uint32_t stack = site.caller ?: view_sample(view, entry).leaf;
	json_t *names = json_array();
	size_t n_kept = MAX_EVIDENCE_FRAMES;

	if (site.caller != STACK_EMPTY && view_lock(view, entry->wait.lock)->kind != LOCK_OTHER)
		json_array_append(names, view_name_json(view, site.callee));
	do {
		json_array_append(names, view_name_json(view, view->calls[stack].function));
		if (!view_function_at(view, stack)->system)
			n_kept = json_array_size(names);
		stack = view->calls[stack].caller;
	} while (stack != STACK_EMPTY && json_array_size(names) < MAX_EVIDENCE_FRAMES &&
		 !g_str_has_prefix(view_function_at(view, stack)->name, "__libc_start_"));
	while (json_array_size(names) > n_kept)
		json_array_remove(names, json_array_size(names) - 1);
	return names;
}

void finding_add_frames(json_t *finding, const char *caption, uint32_t tid, json_t *frames)
{
	json_t *evidence = json_object();

	put_string(evidence, "text", caption);
	put_integer(evidence, "tid", tid);
	json_object_set_new(evidence, "frames", frames);
	json_array_append_new(json_object_get(finding, "evidence"), evidence);
}

void finding_add_evidence(const struct inquiry *inquiry, json_t *finding, const char *caption,
			  uint32_t tid, const struct profile_entry *entry)
{
	finding_add_frames(finding, caption, tid, list_own_frames(inquiry->view, entry));
}

bool inquiry_is_enough(const struct inquiry *inquiry, uint64_t weight, uint64_t ns)
{
	return weight >= (inquiry->view->counts_only ? ENOUGH_SAMPLES : ns);
}

static int compare_found(const void *left, const void *right)
{
	return (int)((const struct found *)left)->severity -
	       (int)((const struct found *)right)->severity;
}

/* Takes the findings out of @found. */
static void put_most_severe(json_t *document, GArray *found)
{
	uint32_t n_kept[G_N_ELEMENTS(rules)] = {0}, kinds = 0;
	json_t *list = json_array();

	g_array_sort(found, compare_found);
	for (guint i = 0; i < found->len; i++)
		kinds |= 1U << g_array_index(found, struct found, i).rule;

	int spare = MAX_FINDINGS - __builtin_popcount(kinds);

	for (guint i = 0; i < found->len; i++) {
		struct found *next = &g_array_index(found, struct found, i);
		uint32_t n_before = n_kept[next->rule]++;

		if (n_before == 0 || (n_before < MAX_OF_A_KIND && spare-- > 0))
			json_array_append(list, next->json);
		json_decref(next->json);
	}
	json_object_set_new(document, "findings", list);
	if (json_array_size(list) < found->len)
		put_integer(document, "findings_omitted", found->len - json_array_size(list));
}

static void run_rules(json_t *document, const struct holders *holders,
		      const struct report_origin *origin, enum findings_audience audience)
{
	g_autoptr(GHashTable) explained_locks = g_hash_table_new(NULL, NULL);
	g_autoptr(GStringChunk) phrases = g_string_chunk_new(1024);
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct found));
	struct inquiry inquiry = {holders->view,   holders, origin, audience,
				  explained_locks, phrases, found};

	for (; inquiry.rule < G_N_ELEMENTS(rules); inquiry.rule++) {
		if (origin->many_hosts && rules[inquiry.rule].needs_one_host)
			continue;
		if (!holders->view->pruned || rules[inquiry.rule].survives_pruning)
			rules[inquiry.rule].run(&inquiry);
	}
	put_most_severe(document, found);
}

void findings_put(json_t *document, const struct holders *holders,
		  const struct report_origin *origin, enum findings_audience audience)
{
	struct report_origin unpruned = {origin->selection, NULL, origin->many_hosts};
	struct holders all_holders;
	struct view view;

	if (!origin->whole) {
		run_rules(document, holders, origin, audience);
		return;
	}
	view_init(&view, origin->whole, holders->view->abridged, &unpruned);
	holders_init(&all_holders, &view);
	run_rules(document, &all_holders, &unpruned, audience);
	holders_clear(&all_holders);
	view_clear(&view);
}

uint64_t findings_doubt_ns(const struct profile *profile)
{
	uint32_t count;
	const struct profile_presence *presences = profile_presences(profile, &count);
	uint64_t doubt_ns = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t flags = presences[i].wait.flags;

		if ((flags & (WAIT_STUCK | WAIT_STOPPED)) && (flags & WAIT_AT_LEAST) &&
		    presences[i].waited_ns < WAIT_SETTLED_NS)
			doubt_ns = MAX(doubt_ns, WAIT_SETTLED_NS - presences[i].waited_ns);
	}
	return doubt_ns;
}

static uint32_t kind_bit(const char *kind)
{
	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
		if (g_strcmp0(kind, rules[i].kind) == 0)
			return 1U << i;
	}
	return 0;
}

static bool refuse_kind(const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
		g_string_append_printf(names, "%s, ", rules[i].kind);
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "--fail-on: '%s' is no kind of finding; choose from %sany", name, names->str);
	return false;
}

bool findings_parse_kinds(const char *list, uint32_t *kinds, GError **error)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);
	uint32_t parsed = 0;

	for (char **name = names; *name; name++) {
		uint32_t bits =
			g_str_equal(g_strstrip(*name), "any") ? UINT32_MAX : kind_bit(*name);

		if (!bits)
			return refuse_kind(*name, error);
		parsed |= bits;
	}
	*kinds = parsed;
	return true;
}

const char *findings_match(const json_t *document, uint32_t kinds)
{
	const json_t *finding;
	size_t i;

	json_array_foreach(json_object_get(document, "findings"), i, finding) {
		const char *kind = json_string_value(json_object_get(finding, "kind"));

		if (kind_bit(kind) & kinds)
			return kind;
	}
	return NULL;
}
