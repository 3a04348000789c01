#include "client/formats/cpuprofile.h"

#include "client/formats/importing.h"

#include <string.h>

#define REMEDY "; copy or record the file again"
#define MAX_TIME_NS ((int64_t)IMPORT_MAX_US * 1000)

struct node {
	uint32_t id;
	struct node *parent;
	const char *name; /* NULL while it has only been referred to */
	const char *url;
	uint32_t line;
	uint32_t column;
	uint32_t hits;
	uint32_t stack;
	enum {
		NODE_NEW,
		NODE_ON_PATH,
		NODE_PLACED
	} progress;
};

struct sample {
	int64_t ns; /* from the start */
	const struct node *node;
};

struct cpuprofile {
	GStringChunk *strings;
	GPtrArray *nodes;
	GHashTable *by_id;
	GPtrArray *sampled; /* the node of each sample */
	GArray *times_ns;   /* and its time, from the start */
	int64_t start_ns, end_ns, latest_ns;
};

cpuprofile *cpuprofile_new(void)
{
	cpuprofile *v8 = g_new0(cpuprofile, 1);

	v8->strings = g_string_chunk_new(256);
	v8->nodes = g_ptr_array_new_with_free_func(g_free);
	v8->by_id = g_hash_table_new(NULL, NULL);
	v8->sampled = g_ptr_array_new();
	v8->times_ns = g_array_new(false, false, sizeof(int64_t));
	return v8;
}

void cpuprofile_free(cpuprofile *v8)
{
	if (!v8)
		return;
	g_string_chunk_free(v8->strings);
	g_ptr_array_unref(v8->nodes);
	g_hash_table_unref(v8->by_id);
	g_ptr_array_unref(v8->sampled);
	g_array_unref(v8->times_ns);
	g_free(v8);
}

static bool is_count(double number)
{
	return number >= 0 && number < UINT32_MAX && number == (uint32_t)number;
}

static double number_or(const json_t *value, double fallback)
{
	return json_is_number(value) ? json_number_value(value) : fallback;
}

/* Creates it if need be: nodes are referred to before they are defined. */
static struct node *find_node(cpuprofile *v8, double id, json_cursor *cursor)
{
	if (!is_count(id)) {
		json_cursor_fail(cursor, "a node's ID is missing or not a whole number" REMEDY);
		return NULL;
	}

	struct node *node = g_hash_table_lookup(v8->by_id, GUINT_TO_POINTER((uint32_t)id));

	if (node)
		return node;
	if (v8->nodes->len == IMPORT_MAX_STACKS) {
		json_cursor_fail(cursor, "it has more than %d nodes; record less at a time",
				 IMPORT_MAX_STACKS);
		return NULL;
	}
	node = g_new0(struct node, 1);
	node->id = (uint32_t)id;
	g_ptr_array_add(v8->nodes, node);
	g_hash_table_insert(v8->by_id, GUINT_TO_POINTER(node->id), node);
	return node;
}

static void link_nodes(struct node *parent, struct node *child, json_cursor *cursor)
{
	if (!parent || !child)
		return;
	if (child->parent && child->parent != parent)
		json_cursor_fail(cursor, "node %u has two parents" REMEDY, child->id);
	child->parent = parent;
}

static void add_node(cpuprofile *v8, const json_t *tree, json_cursor *cursor)
{
	const json_t *frame = json_object_get(tree, "callFrame");
	const json_t *parent = json_object_get(tree, "parent");
	const json_t *children = json_object_get(tree, "children");
	double line = number_or(json_object_get(frame, "lineNumber"), -1);
	double column = number_or(json_object_get(frame, "columnNumber"), -1);
	double hits = number_or(json_object_get(tree, "hitCount"), 0);
	struct node *node = find_node(v8, number_or(json_object_get(tree, "id"), -1), cursor);

	if (!node)
		return;
	if (node->name)
		json_cursor_fail(cursor, "node %u is defined twice" REMEDY, node->id);
	if (!json_is_object(frame) || !is_count(hits)) {
		json_cursor_fail(cursor, "node %u has no callFrame, or a bad hitCount" REMEDY,
				 node->id);
		return;
	}
	node->name =
		g_string_chunk_insert_const(v8->strings, json_text_or(frame, "functionName", ""));
	node->url = g_string_chunk_insert_const(v8->strings, json_text_or(frame, "url", ""));
	node->line = is_count(line) ? (uint32_t)line + 1 : 0; /* V8 counts from 0 */
	node->column = is_count(column) ? (uint32_t)column + 1 : 0;
	node->hits = (uint32_t)hits;
	if (json_is_number(parent))
		link_nodes(find_node(v8, json_number_value(parent), cursor), node, cursor);
	for (size_t i = 0; i < json_array_size(children); i++)
		link_nodes(node, find_node(v8, number_or(json_array_get(children, i), -1), cursor),
			   cursor);
}

static void add_sample(cpuprofile *v8, double id, json_cursor *cursor)
{
	g_ptr_array_add(v8->sampled, find_node(v8, id, cursor));
}

static void set_time(int64_t *ns, double us, json_cursor *cursor)
{
	if (!import_us_to_ns(us, ns))
		json_cursor_fail(cursor, "a time is not a number of microseconds" REMEDY);
}

static void add_delta(cpuprofile *v8, double us, json_cursor *cursor)
{
	int64_t ns = 0;

	set_time(&ns, us, cursor);
	if (ABS(v8->latest_ns + ns) > MAX_TIME_NS)
		json_cursor_fail(cursor, "the timeDeltas add up to over a century" REMEDY);
	else
		v8->latest_ns += ns;
	g_array_append_val(v8->times_ns, v8->latest_ns);
}

void cpuprofile_add_chunk(cpuprofile *v8, const json_t *data, json_cursor *cursor)
{
	const json_t *inner = json_object_get(data, "cpuProfile");
	const json_t *nodes = json_object_get(inner, "nodes");
	const json_t *samples = json_object_get(inner, "samples");
	const json_t *deltas = json_object_get(data, "timeDeltas");
	const json_t *start = json_object_get(data, "startTime");
	const json_t *end = json_object_get(data, "endTime");

	if (start)
		set_time(&v8->start_ns, json_number_value(start), cursor);
	if (end)
		set_time(&v8->end_ns, json_number_value(end), cursor);
	for (size_t i = 0; i < json_array_size(nodes); i++)
		add_node(v8, json_array_get(nodes, i), cursor);
	for (size_t i = 0; i < json_array_size(samples); i++)
		add_sample(v8, number_or(json_array_get(samples, i), -1), cursor);
	for (size_t i = 0; i < json_array_size(deltas); i++)
		add_delta(v8, number_or(json_array_get(deltas, i), G_MAXDOUBLE), cursor);
}

bool cpuprofile_get_period(const cpuprofile *v8, int64_t *since_ns, int64_t *until_ns)
{
	*since_ns = v8->start_ns;
	*until_ns = v8->start_ns + v8->latest_ns;
	return v8->sampled->len > 0;
}

static uint32_t intern_frame(struct profile *profile, const struct node *node)
{
	g_auto(code_name) name = {0};
	/* "(program)", "(idle)" and "(garbage collector)" are V8 itself. */
	bool is_v8 = !*node->url && *node->name == '(';

	code_name_of_script(&name, CODE_TIER_NONE, node->name, node->url, node->line, node->column);
	return import_script_frame(profile, &name, is_v8 ? FUNCTION_NATIVE : FUNCTION_JIT);
}

/* Gives a stack to @node and its ancestors. @path is scratch space. */
static bool place_node(struct node *node, GPtrArray *path, struct profile *profile, GError **error)
{
	for (; node && node->progress != NODE_PLACED; node = node->parent) {
		if (!node->name)
			return IMPORT_FAIL(error, "node %u is used but not defined" REMEDY,
					   node->id);
		if (node->progress == NODE_ON_PATH)
			return IMPORT_FAIL(error, "node %u is its own ancestor" REMEDY, node->id);
		node->progress = NODE_ON_PATH;
		g_ptr_array_add(path, node);
	}
	while (path->len > 0) {
		node = g_ptr_array_remove_index(path, path->len - 1);
		node->progress = NODE_PLACED;
		if (node->parent || !g_str_equal(node->name, "(root)"))
			node->stack = profile_intern_stack(
				profile, node->parent ? node->parent->stack : STACK_EMPTY,
				intern_frame(profile, node));
	}
	return import_check_limits(profile, error);
}

static void add_entry(struct profile *profile, const struct node *node, struct profile_entry entry)
{
	entry.stack = node->stack;
	if (entry.stack == STACK_EMPTY)
		entry.stack = profile_intern_stack(
			profile, STACK_EMPTY, profile_intern_marker(profile, MARKER_UNAVAILABLE));
	if (!*node->url && g_str_equal(node->name, "(idle)"))
		entry.state = STATE_BLOCKED;
	profile_add_entry(profile, &entry);
}

static int compare_samples(const void *a, const void *b)
{
	const struct sample *left = a, *right = b;

	return (left->ns > right->ns) - (left->ns < right->ns);
}

/* A sample lasts until the next. Deltas can be negative, so they are put in order first. */
static uint64_t add_timed_samples(const cpuprofile *v8, struct profile *profile, uint32_t thread)
{
	guint count = v8->sampled->len;
	g_autoptr(GArray) sorted = g_array_sized_new(false, false, sizeof(struct sample), count);

	for (guint i = 0; i < count; i++) {
		struct sample sample = {g_array_index(v8->times_ns, int64_t, i),
					v8->sampled->pdata[i]};

		g_array_append_val(sorted, sample);
	}
	g_array_sort(sorted, compare_samples);

	const struct sample *samples = &g_array_index(sorted, struct sample, 0);
	int64_t last_ns = samples[count - 1].ns, end_ns = v8->end_ns - v8->start_ns;

	if (!v8->end_ns)
		end_ns = last_ns + MIN((last_ns - samples[0].ns) / MAX(count - 1, 1), MAX_TIME_NS);
	end_ns = MAX(end_ns, last_ns);
	for (guint i = 0; i < count; i++) {
		uint64_t ns =
			(uint64_t)(i + 1 < count ? samples[i + 1].ns : end_ns) - samples[i].ns;

		add_entry(profile, samples[i].node,
			  (struct profile_entry){.thread = thread, .samples = 1, .ns = ns});
	}
	return (uint64_t)end_ns - samples[0].ns;
}

/* Without the time of each sample, all get an equal share of the period. */
static uint64_t add_hits(const cpuprofile *v8, struct profile *profile, uint32_t thread)
{
	struct node **nodes = (struct node **)v8->nodes->pdata;
	uint64_t period_ns = MAX(v8->end_ns - v8->start_ns, 0), n_hits = 0, seen = 0, given_ns = 0;

	for (guint i = 0; v8->sampled->len > 0 && i < v8->nodes->len; i++)
		nodes[i]->hits = 0;
	for (guint i = 0; i < v8->sampled->len; i++)
		((struct node *)v8->sampled->pdata[i])->hits++;
	for (guint i = 0; i < v8->nodes->len; i++)
		n_hits += nodes[i]->hits;
	for (guint i = 0; n_hits > 0 && i < v8->nodes->len; i++) {
		if (!nodes[i]->hits)
			continue;
		seen += nodes[i]->hits;

		uint64_t ns = (uint64_t)((unsigned __int128)period_ns * seen / n_hits) - given_ns;

		add_entry(profile, nodes[i],
			  (struct profile_entry){
				  .thread = thread, .samples = nodes[i]->hits, .ns = ns});
		given_ns += ns;
	}
	return given_ns;
}

bool cpuprofile_build(cpuprofile *v8, struct profile *profile, uint32_t thread, uint64_t *total_ns,
		      GError **error)
{
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	guint n_times = v8->times_ns->len;

	if (n_times > 0 && n_times != v8->sampled->len)
		return IMPORT_FAIL(error, "it has %u samples but %u timeDeltas" REMEDY,
				   v8->sampled->len, n_times);
	for (guint i = 0; i < v8->nodes->len; i++) {
		if (!place_node(v8->nodes->pdata[i], path, profile, error))
			return false;
	}
	return import_add_to_total(total_ns,
				   n_times > 0 ? add_timed_samples(v8, profile, thread)
					       : add_hits(v8, profile, thread),
				   error);
}

bool cpuprofile_recognise(GBytes *content)
{
	return json_has_key(content, "nodes");
}

static void read_member(cpuprofile *v8, const char *key, json_cursor *cursor)
{
	bool is_samples = g_str_equal(key, "samples"), is_start = g_str_equal(key, "startTime");
	double number;

	if (g_str_equal(key, "nodes")) {
		for (json_cursor_enter(cursor, '['); json_cursor_next(cursor);) {
			g_autoptr(json_tree) node = json_cursor_read(cursor);

			add_node(v8, node, cursor);
		}
	} else if (is_samples || g_str_equal(key, "timeDeltas")) {
		json_cursor_enter(cursor, '[');
		while (json_cursor_next(cursor) && json_cursor_read_number(cursor, &number))
			(is_samples ? add_sample : add_delta)(v8, number, cursor);
	} else if (is_start || g_str_equal(key, "endTime")) {
		if (json_cursor_read_number(cursor, &number))
			set_time(is_start ? &v8->start_ns : &v8->end_ns, number, cursor);
	} else {
		json_cursor_skip(cursor);
	}
}

struct profile *cpuprofile_import(GBytes *content, const char *file_name,
				  const struct format_options *options G_GNUC_UNUSED,
				  char **warning G_GNUC_UNUSED, GError **error)
{
	g_auto(json_cursor) cursor = json_cursor_open(content);
	g_autoptr(cpuprofile) v8 = cpuprofile_new();
	g_autoptr(profile_t) profile = profile_new();
	struct profile_thread thread = {
		profile_add_process(profile,
				    &(struct profile_process){.comm = basename(file_name)}),
		.name = "JavaScript",
	};
	uint64_t total_ns = 0;

	json_cursor_enter(&cursor, '{');
	for (const char *key; (key = json_cursor_next_key(&cursor));)
		read_member(v8, key, &cursor);
	json_cursor_expect_end(&cursor);
	if (!json_cursor_finish(&cursor, error) ||
	    !cpuprofile_build(v8, profile, profile_add_thread(profile, &thread), &total_ns,
			      error) ||
	    !import_check_frames(profile, error))
		return NULL;
	profile_set_info(profile, &(struct profile_info){.counts_only = total_ns == 0});
	profile_count_quality(profile);
	if (profile_get_info(profile)->quality.samples > 0)
		return g_steal_pointer(&profile);
	(void)IMPORT_FAIL(error, "it holds no samples; record for longer");
	return NULL;
}
