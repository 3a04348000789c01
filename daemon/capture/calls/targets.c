#include "daemon/capture/calls/targets.h"

#include "daemon/capture/capture.h"
#include "daemon/profile/call_glob.h"

#define MAX_NAMES_SHOWN 5
#define MIN_STEM_BYTES 3
#define MAX_REFUSED 1024 /* matches beyond the limit that are examined, as some will be refused */

struct search {
	const struct traces_options *options;
	const struct trace_request *request;
	struct symbolizer *symbolizer;
	struct targets *targets;
	GPtrArray *native_globs;
	size_t n_matches;
	size_t n_examined;
	char *unreadable; /* the first file that could not be searched, and why */
	bool program_is_stripped;
	bool lacks_python_probes;
};

static void target_module_clear(void *module)
{
	probe_list_free(((struct target_module *)module)->functions);
}

void targets_free(struct targets *targets)
{
	if (!targets)
		return;
	g_array_unref(targets->modules);
	g_ptr_array_unref(targets->notes);
	g_ptr_array_unref(targets->python_globs);
	g_clear_pointer(&targets->interpreter_probes, usdt_list_free);
	target_files_free(targets->files);
	g_free(targets);
}

static const struct target_file *targets_file(const struct targets *targets, guint index)
{
	return &g_array_index(targets->files->files, struct target_file, index);
}

const struct usdt_probe *targets_find_python_probe(const struct targets *targets, const char *name)
{
	const struct usdt_list *list = targets->interpreter_probes;

	for (size_t i = 0; list && i < list->n_probes; i++)
		if (g_str_equal(list->probes[i].provider, "python") &&
		    g_str_equal(list->probes[i].name, name))
			return &list->probes[i];
	return NULL;
}

/* What precedes the first "::", to be freed; NULL if there is none. */
static char *glob_copy_place(const char *glob)
{
	const char *colons = strstr(glob, "::");

	return colons ? g_strndup(glob, colons - glob) : NULL;
}

static bool targets_is_python_itself(const struct targets *targets)
{
	return g_str_has_prefix(targets_file(targets, 0)->name, "python");
}

static bool names_a_module(const struct targets *targets, const char *glob)
{
	for (guint i = 0; i < targets->files->files->len; i++)
		if (call_glob_matches(glob, targets_file(targets, i)->name))
			return true;
	return false;
}

static bool file_is_interpreter(struct search *search, const struct target_file *file)
{
	struct code_layout *layout =
		file->file.fd < 0 ? NULL
				  : symbolizer_read_layout(search->symbolizer, &file->file, NULL);
	bool is_interpreter = layout && layout->cpython.evaluator_vaddr;

	if (is_interpreter)
		search->targets->python_version = layout->cpython.version;
	g_clear_pointer(&layout, code_layout_free);
	return is_interpreter;
}

static const struct target_file *search_find_interpreter(struct search *search)
{
	for (guint i = 0; i < search->targets->files->files->len; i++) {
		const struct target_file *file = targets_file(search->targets, i);

		if ((i == 0 || g_str_has_prefix(file->name, "libpython")) &&
		    file_is_interpreter(search, file))
			return file;
	}
	return NULL;
}

static bool search_may_want_python(const struct search *search)
{
	for (char **glob = search->request->globs; *glob; glob++)
		if (strstr(*glob, ".py::"))
			return true;
	return targets_is_python_itself(search->targets);
}

/*
 * In Python itself a wildcard would match the interpreter's C functions by the thousand, so there
 * it reaches native code only after a module's name. A program that embeds Python is native first.
 */
static void search_sort_glob(struct search *search, char *glob)
{
	bool is_python_itself = targets_is_python_itself(search->targets);
	g_autofree char *place = glob_copy_place(glob);
	bool is_script = place && g_str_has_suffix(place, ".py");

	if (is_script || (is_python_itself && !(place && names_a_module(search->targets, place))))
		g_ptr_array_add(search->targets->python_globs, g_strdup(glob));
	if (!is_script && (!is_python_itself || place || !strpbrk(glob, "*?")))
		g_ptr_array_add(search->native_globs, glob);
}

static void search_sort_globs(struct search *search)
{
	struct targets *targets = search->targets;
	const struct target_file *interpreter =
		search_may_want_python(search) ? search_find_interpreter(search) : NULL;

	for (char **glob = search->request->globs; *glob; glob++) {
		if (interpreter)
			search_sort_glob(search, *glob);
		else
			g_ptr_array_add(search->native_globs, *glob);
	}
	if (!interpreter || targets->python_globs->len == 0)
		return;
	targets->interpreter_probes =
		symbolizer_find_usdt(search->symbolizer, &interpreter->file, NULL);
	search->lacks_python_probes = !targets_find_python_probe(targets, "function__entry") ||
				      !targets_find_python_probe(targets, "function__return");
	if (!search->lacks_python_probes)
		targets->interpreter = interpreter;
}

static struct probe_list *search_ask(struct search *search, const struct target_file *file,
				     GPtrArray *globs, size_t max_functions, GError **error)
{
	struct probe_query query = {(const char *const *)globs->pdata, NULL, max_functions};

	if (file->file.fd >= 0)
		return symbolizer_find_probes(search->symbolizer, &file->file, &query, error);
	g_set_error_literal(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, g_strerror(file->cause));
	return NULL;
}

static void search_skip_file(struct search *search, const struct target_file *file,
			     const GError *cause)
{
	g_autofree char *name = g_strescape(file->name, NULL);

	if (!search->unreadable)
		search->unreadable =
			g_strdup_printf("%s could not be read: %s", name, cause->message);
	g_ptr_array_add(search->targets->notes,
			g_strdup_printf("%s was not searched: %s.", name, cause->message));
}

/* What precedes "::" may be a module or a namespace. With ".so" in it, it is a module. */
static GPtrArray *search_select_globs(const struct search *search, const struct target_file *file)
{
	GPtrArray *globs = g_ptr_array_new_null_terminated(0, NULL, true);

	for (guint i = 0; i < search->native_globs->len; i++) {
		char *glob = search->native_globs->pdata[i];
		g_autofree char *place = glob_copy_place(glob);

		if (place && call_glob_matches(place, file->name))
			g_ptr_array_add(globs, glob + strlen(place) + strlen("::"));
		if (!place || !strstr(place, ".so"))
			g_ptr_array_add(globs, glob);
	}
	return globs;
}

static void search_file(struct search *search, const struct target_file *file)
{
	size_t most = search->options->max_functions + MAX_REFUSED;
	size_t room = search->n_examined < most ? most - search->n_examined : 1;
	g_autoptr(GError) cause = NULL;
	g_autoptr(GPtrArray) globs = search_select_globs(search, file);

	if (globs->len == 0)
		return;

	g_autoptr(probe_list) list = search_ask(search, file, globs, room, &cause);

	if (!list) {
		search_skip_file(search, file, cause);
		return;
	}
	if (file == targets_file(search->targets, 0))
		search->program_is_stripped = list->source < SYMBOL_SOURCE_SYMTAB;
	search->n_matches += list->n_matches;
	search->n_examined += list->n_functions;
	for (size_t i = 0; i < list->n_functions; i++)
		search->targets->n_functions += !list->functions[i].refusal;
	if (list->n_functions) {
		struct target_module module = {file, g_steal_pointer(&list)};

		g_array_append_val(search->targets->modules, module);
	}
}

/* The longest literal part of @glob's function, between @lead and a star. */
static char *glob_widen(const char *glob, const char *lead)
{
	const char *colons = g_strrstr(glob, "::");
	g_auto(GStrv) runs = g_strsplit_set(colons ? colons + 2 : glob, "*?(", 0);
	const char *longest = "";

	for (char **run = runs; *run; run++)
		if (strlen(*run) > strlen(longest))
			longest = *run;
	return strlen(longest) < MIN_STEM_BYTES ? NULL : g_strconcat(lead, longest, "*", NULL);
}

/* "a, b, c": names that contain what the globs spell out. "" if there are none. */
static char *search_list_near_names(struct search *search, const char *lead)
{
	g_autoptr(GPtrArray) globs = g_ptr_array_new_null_terminated(0, g_free, true);
	GString *names = g_string_new(NULL);
	size_t room = MAX_NAMES_SHOWN;

	for (guint i = 0; i < search->native_globs->len; i++) {
		char *wider = glob_widen(search->native_globs->pdata[i], lead);

		if (wider)
			g_ptr_array_add(globs, wider);
	}
	for (guint i = 0; globs->len && room && i < search->targets->files->files->len; i++) {
		g_autoptr(probe_list) list =
			search_ask(search, targets_file(search->targets, i), globs, room, NULL);

		for (size_t j = 0; list && room && j < list->n_functions; j++, room--) {
			g_autofree char *name = g_strescape(list->functions[j].name, NULL);

			g_string_append_printf(names, "%s%.100s", names->len ? ", " : "", name);
		}
	}
	return g_string_free(names, false);
}

static void search_fail_no_match(struct search *search, GError **error)
{
	g_autofree char *joined = g_strjoinv(" or ", search->request->globs);
	g_autofree char *globs = g_strescape(joined, NULL);
	g_autofree char *near = search_list_near_names(search, "");

	if (!*near) {
		g_free(near);
		near = search_list_near_names(search, "*");
	}
	if (*near)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH, "try one of %s", near);
	else if (search->unreadable)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH, "%s", search->unreadable);
	else if (search->program_is_stripped)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "its program is stripped, so install its debug symbols");
	else
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "'profctl report --pid %u' shows the names of those that it runs",
			    search->request->pid);
	g_prefix_error(error, "no function of process %u matches %s; ", search->request->pid,
		       globs);
}

static void search_fail_all_refused(const struct search *search, GError **error)
{
	const struct probe_function *first =
		g_array_index(search->targets->modules, struct target_module, 0)
			.functions->functions;
	g_autofree char *name = g_strescape(first->name, NULL);
	g_autofree char *others = search->n_matches > 1
					  ? g_strdup_printf(", nor can the other %zu that match",
							    search->n_matches - 1)
					  : g_strdup("");

	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		    "%s cannot be traced (%s)%s; trace a caller or a callee instead", name,
		    first->refusal, others);
}

static bool search_conclude(struct search *search, GError **error)
{
	struct targets *targets = search->targets;

	if (targets->n_functions > search->options->max_functions ||
	    search->n_matches > search->n_examined) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_LIMIT,
			    "%zu functions match, and the limit is %u; narrow the globs, as in "
			    "'MODULE::GLOB', or raise trace_max_functions in profd.conf",
			    search->n_matches, search->options->max_functions);
		return false;
	}
	if (targets->n_functions || targets->interpreter) {
		if (search->lacks_python_probes)
			g_ptr_array_add(targets->notes,
					g_strdup("Only native functions were traced: this Python "
						 "has no probes for its own."));
		return true;
	}
	if (search->lacks_python_probes)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "the Python of process %u has no function__entry and function__return "
			    "probes; use a 3.11 built --with-dtrace, as Debian 12's is, or name a "
			    "native function as 'MODULE::GLOB'",
			    search->request->pid);
	else if (search->n_matches)
		search_fail_all_refused(search, error);
	else
		search_fail_no_match(search, error);
	return false;
}

static bool search_run(struct search *search, GError **error)
{
	const struct target_files *files = search->targets->files;

	search_sort_globs(search);
	for (guint i = 0; search->native_globs->len && i < files->files->len; i++)
		search_file(search, targets_file(search->targets, i));
	return target_files_check_alive(files, error) && search_conclude(search, error);
}

struct targets *targets_find(const struct traces_options *options,
			     const struct trace_request *request, GError **error)
{
	struct target_files *files = target_files_open(options->proc_root, request->pid, error);

	if (!files)
		return NULL;

	g_autoptr(GPtrArray) native_globs = g_ptr_array_new_null_terminated(0, NULL, true);
	g_autoptr(targets_t) targets = g_new0(struct targets, 1);

	targets->files = files;
	targets->is_clients_command =
		target_files_is_held_by(files, options->proc_root, request->client_pid);
	targets->modules = g_array_new(false, false, sizeof(struct target_module));
	targets->notes = g_ptr_array_new_with_free_func(g_free);
	targets->python_globs = g_ptr_array_new_with_free_func(g_free);
	g_array_set_clear_func(targets->modules, target_module_clear);

	struct search search = {options, request, symbolizer_new(&options->symbolizer, error),
				targets, native_globs};
	bool found = search.symbolizer && search_run(&search, error);

	g_clear_pointer(&search.symbolizer, symbolizer_free);
	g_free(search.unreadable);
	return found ? g_steal_pointer(&targets) : NULL;
}

static void function_annotate(const struct probe_function *function, const char *module,
			      struct call_table *table)
{
	if (function->refusal)
		call_table_refuse(table, function->name, module, function->refusal);
	else if (function->is_also_inlined)
		call_table_note(table, "%s is also inlined, and those calls are not counted.",
				function->name);
}

void targets_annotate(const struct targets *targets, struct call_table *table)
{
	table->comm = call_table_intern(table, targets->files->comm);
	for (guint i = 0; i < targets->notes->len; i++)
		call_table_note(table, "%s", (const char *)targets->notes->pdata[i]);
	for (guint i = 0; i < targets->modules->len; i++) {
		const struct target_module *module =
			&g_array_index(targets->modules, struct target_module, i);

		for (size_t j = 0; j < module->functions->n_functions; j++)
			function_annotate(&module->functions->functions[j], module->file->name,
					  table);
	}
}
