#include "daemon/capture/calls/python.h"

#include "bpf/calls_python_shared.h"
#include "bpf/calls_shared.h"
#include "daemon/capture/calls/links.h"
#include "daemon/capture/capture.h"
#include "daemon/capture/clock.h"

#include <calls.skel.h>
#include <unistd.h>

#define CPYTHON_3_11 0x030b
/* Of user time, while the semaphore of `line` is up: bytecode takes about four times as long. */
#define SLOW_BYTECODE_PERCENT 75
#define STAT_USER_TIME_FIELD 11 /* counted from the state, as 0 */

G_STATIC_ASSERT(TRACES_MAX_GLOBS <= PYTHON_MAX_GLOBS);

struct python_calls {
	const struct targets *targets;
	const struct traces_options *options;
	struct python_glob *globs;
	struct calls_bpf *bpf;
	GArray *names; /* of struct python_call_name, by ID less the first */
	bool slows_bytecode;
	uint64_t charged_user_ns;
};

static bool pattern_compile(struct python_pattern *pattern, const char *text, size_t length)
{
	unsigned int n_steps = 0;

	for (size_t i = 0; i < length; i++) {
		uint64_t position = 1ULL << n_steps;

		if (text[i] == '*') {
			pattern->stars |= position;
			continue;
		}
		if (++n_steps > PYTHON_GLOB_MAX_STEPS)
			return false;
		for (unsigned int byte = 0; byte < G_N_ELEMENTS(pattern->steps); byte++)
			if (text[i] == '?' || (uint8_t)text[i] == byte)
				pattern->steps[byte] |= position;
	}
	pattern->end = 1ULL << n_steps;
	return true;
}

static bool glob_compile(struct python_glob *glob, const char *text, GError **error)
{
	const char *colons = g_strrstr(text, "::");
	const char *function = colons ? colons + 2 : text;

	if ((!colons || pattern_compile(&glob->file, text, colons - text)) &&
	    pattern_compile(&glob->function, function, strlen(function)))
		return true;
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		    "a glob for Python has over %d characters in its file or its function; "
		    "shorten it with a star",
		    PYTHON_GLOB_MAX_STEPS);
	return false;
}

struct python_calls *python_calls_new(const struct targets *targets,
				      const struct traces_options *options, GError **error)
{
	const GPtrArray *texts = targets->python_globs;
	g_autofree struct python_glob *globs = g_new0(struct python_glob, texts->len);

	for (guint i = 0; i < texts->len; i++)
		if (!glob_compile(&globs[i], texts->pdata[i], error))
			return NULL;

	struct python_calls python = {
		.targets = targets,
		.options = options,
		.globs = g_steal_pointer(&globs),
		.names = g_array_new(false, true, sizeof(struct python_call_name)),
		.slows_bytecode = targets->python_version >> 16 == CPYTHON_3_11,
	};

	return g_memdup2(&python, sizeof(python));
}

void python_calls_free(struct python_calls *python)
{
	if (!python)
		return;
	g_array_unref(python->names);
	g_free(python->globs);
	g_free(python);
}

/* 0 once the process is gone. */
static uint64_t python_read_user_ns(const struct python_calls *python)
{
	g_autofree char *path = g_strdup_printf("%s/%u/stat", python->options->proc_root,
						python->targets->files->pid);
	g_autofree char *text = NULL;
	const char *at = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;

	for (int i = 0; at && i <= STAT_USER_TIME_FIELD; i++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK)) : 0;
}

static void python_prepare(void *data, struct calls_bpf *bpf)
{
	struct python_calls *python = data;

	python->bpf = bpf;
	bpf->bss->python_n_globs = python->targets->python_globs->len;
	bpf->bss->python_first_id = python->targets->n_functions;
	bpf_map__set_max_entries(bpf->maps.python_globs, python->targets->python_globs->len);
	bpf_map__set_max_entries(bpf->maps.python_ids, python->options->max_functions);
	bpf_program__set_autoload(bpf->progs.python_enter, true);
	bpf_program__set_autoload(bpf->progs.python_leave, true);
}

static bool fail_unusable(const char *probe, GError **error)
{
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		    "this Python's %s probe is missing or of an unknown form; use Debian's "
		    "python3, or name a native function as 'MODULE::GLOB'",
		    probe);
	return false;
}

static bool python_attach_probe(const struct python_calls *python, const char *name,
				const struct bpf_program *program, struct probe_links *links,
				GError **error)
{
	const struct usdt_list *list = python->targets->interpreter_probes;
	g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct probe_point));

	for (size_t i = 0; i < list->n_probes; i++) {
		const struct usdt_probe *probe = &list->probes[i];
		const struct usdt_argument *file = &probe->arguments[0], *function = file + 1;

		if (!g_str_equal(probe->provider, "python") || !g_str_equal(probe->name, name))
			continue;
		if (probe->n_arguments < 2 || file->place != USDT_REGISTER ||
		    function->place != USDT_REGISTER)
			return fail_unusable(name, error);

		struct probe_point point = {probe->file_offset, probe->semaphore_offset,
					    (uint64_t)file->regs_offset << PYTHON_COOKIE_SHIFT |
						    function->regs_offset};

		g_array_append_val(points, point);
	}
	return probe_links_add(links, program, python->targets->interpreter->file.fd,
			       (const struct probe_point *)points->data, points->len, error);
}

/*
 * 3.11 reaches function__entry only while the semaphore of `line` is up. A probe on `line` would
 * trap on every line. So the semaphore is tied to a probe on another site, which never runs because
 * its own semaphore stays down. The kernel still lowers it when the descriptor closes.
 */
static bool python_raise_line(const struct python_calls *python, struct probe_links *links,
			      GError **error)
{
	const struct usdt_probe *line = targets_find_python_probe(python->targets, "line");
	const struct usdt_probe *idle =
		targets_find_python_probe(python->targets, "import__find__load__done");

	if (!line || !idle)
		return fail_unusable(line ? "import__find__load__done" : "line", error);

	struct probe_point point = {idle->file_offset, line->semaphore_offset,
				    .is_never_hit = true};

	return probe_links_add(links, python->bpf->progs.ignore_hit,
			       python->targets->interpreter->file.fd, &point, 1, error);
}

static bool python_attach(void *data, struct calls_bpf *bpf, struct probe_links *links,
			  GError **error)
{
	struct python_calls *python = data;

	for (uint32_t i = 0; i < python->targets->python_globs->len; i++) {
		int status = bpf_map__update_elem(bpf->maps.python_globs, &i, sizeof(i),
						  &python->globs[i], sizeof(python->globs[i]), 0);

		if (status) {
			g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
				    "cannot give the kernel a glob: %s; try again",
				    g_strerror(-status));
			return false;
		}
	}
	return python_attach_probe(python, "function__entry", bpf->progs.python_enter, links,
				   error) &&
	       python_attach_probe(python, "function__return", bpf->progs.python_leave, links,
				   error) &&
	       (!python->slows_bytecode || python_raise_line(python, links, error));
}

/* Nothing is ever deleted from the map, so a listing meets every entry that was there before it. */
static void python_read_names(struct python_calls *python)
{
	const struct bpf_map *ids = python->bpf->maps.python_ids;
	struct python_call_name name;
	uint32_t id;

	for (void *last = NULL; !bpf_map__get_next_key(ids, last, &name, sizeof(name));
	     last = &name) {
		if (bpf_map__lookup_elem(ids, &name, sizeof(name), &id, sizeof(id), 0))
			continue;

		uint32_t index = id - python->targets->n_functions;

		g_array_set_size(python->names, MAX(python->names->len, index + 1));
		g_array_index(python->names, struct python_call_name, index) = name;
	}
}

static const struct python_call_name *python_find_name(const struct python_calls *python,
						       uint32_t id)
{
	const struct python_call_name *names = (const void *)python->names->data;
	uint32_t index = id - python->targets->n_functions;

	return index < python->names->len && names[index].function[0] ? &names[index] : NULL;
}

static void python_describe(void *data, struct call_row *row)
{
	struct python_calls *python = data;

	if (!python_find_name(python, row->id))
		python_read_names(python);

	const struct python_call_name *name = python_find_name(python, row->id);
	const char *slash = name ? strrchr(name->file, '/') : NULL;

	row->kind = "python";
	row->name = name ? name->function : "[unknown]";
	row->file = name ? name->file : NULL;
	row->module = slash ? slash + 1 : row->file;
}

struct tracer_extension python_calls_extension(struct python_calls *python)
{
	return (struct tracer_extension){python, python_prepare, python_attach, python_describe};
}

void python_calls_charge(struct python_calls *python)
{
	uint64_t user_ns = python->slows_bytecode ? python_read_user_ns(python) + 1 : 0;

	if (user_ns <= python->charged_user_ns)
		return;
	/* The first reading only sets the start, which is why none is zero. */
	if (python->charged_user_ns)
		__atomic_fetch_add(&python->bpf->bss->counters.cost_ns,
				   (user_ns - python->charged_user_ns) * SLOW_BYTECODE_PERCENT /
					   100,
				   __ATOMIC_RELAXED);
	python->charged_user_ns = user_ns;
}

void python_calls_annotate(const struct python_calls *python, struct call_table *table)
{
	uint64_t uncounted = python->bpf->bss->python_uncounted;
	uint32_t n_functions = python->bpf->bss->python_n_functions;

	table->lost += uncounted;
	if (uncounted && n_functions == python->options->max_functions)
		call_table_note(table,
				"Only the first %u Python functions to match were traced; narrow "
				"the globs, or raise trace_max_functions in profd.conf.",
				n_functions);
	else if (uncounted)
		call_table_note(table, "Python functions with a name or path that is too long to "
				       "read were left out.");
	if (table->rows->len == 0)
		call_table_note(table, "No Python function that matches returned. A method goes by "
				       "its own name, without its class.");
	if (python->slows_bytecode &&
	    (table->ending == CALLS_END_TOO_DEAR || table->cost_per_call_ns))
		call_table_note(table,
				"The cost is an estimate: it counts %d%% of the process's user "
				"time, since Python 3.11 runs all bytecode slower while traced.",
				SLOW_BYTECODE_PERCENT);
}
