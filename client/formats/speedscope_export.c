#include "client/formats/speedscope.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

/* The entries of one thread. */
struct group {
	const struct profile_entry *entries;
	uint32_t n_entries;
	uint64_t weight, cpu_weight;
};

struct writer {
	const struct profile *profile;
	bool by_samples;
	FILE *out;
	GArray *used;	    /* the functions that have a frame, which come after the states' */
	uint32_t *frame_of; /* for each function; 0 before its first use */
	GArray *path;	    /* scratch */
};

const char *speedscope_kind_name(enum function_kind kind)
{
	static const char *const names[] = {
		[FUNCTION_NATIVE] = "native",
		[FUNCTION_KERNEL] = "kernel",
		[FUNCTION_JIT] = "jit",
		[FUNCTION_MARKER] = "marker",
	};

	return names[kind];
}

static uint64_t entry_weight(const struct writer *writer, const struct profile_entry *entry)
{
	return writer->by_samples ? entry->samples : entry->ns;
}

static int compare_entries(const void *a, const void *b)
{
	const struct profile_entry *first = a, *second = b;

	if (first->thread != second->thread)
		return first->thread < second->thread ? -1 : 1;
	if (first->stack != second->stack)
		return first->stack < second->stack ? -1 : 1;
	return (int)first->state - (int)second->state;
}

/* speedscope opens the first, so that is the busiest. */
static int compare_groups(const void *a, const void *b)
{
	const struct group *first = a, *second = b;

	return (first->cpu_weight < second->cpu_weight) - (first->cpu_weight > second->cpu_weight);
}

static GArray *group_entries(const struct writer *writer, struct profile_entry *entries,
			     uint32_t n_entries)
{
	GArray *groups = g_array_new(false, true, sizeof(struct group));

	if (n_entries)
		qsort(entries, n_entries, sizeof(*entries), compare_entries);
	for (uint32_t i = 0; i < n_entries;) {
		struct group group = {&entries[i]};

		for (; i < n_entries && entries[i].thread == group.entries->thread; i++) {
			group.n_entries++;
			group.weight += entry_weight(writer, &entries[i]);
			if (thread_state_is_on_cpu(entries[i].state))
				group.cpu_weight += entry_weight(writer, &entries[i]);
		}
		g_array_append_val(groups, group);
	}
	g_array_sort(groups, compare_groups);
	return groups;
}

static void write_json(FILE *out, json_t *value, size_t flags)
{
	json_dumpf(value, out, JSON_COMPACT | flags);
	json_decref(value);
}

/* Most of a file is these, and printf() would take most of the time. */
static void write_number(FILE *out, uint64_t number, bool first)
{
	char digits[sizeof(",18446744073709551615")], *end = digits + sizeof(digits), *at = end;

	do
		*--at = '0' + number % 10;
	while (number /= 10);
	if (!first)
		*--at = ',';
	fwrite_unlocked(at, 1, end - at, out);
}

static void write_stack(struct writer *writer, const struct profile_entry *entry)
{
	const struct profile_stack *stacks = profile_stacks(writer->profile, NULL);
	const struct profile_frame *frames = profile_frames(writer->profile, NULL);
	uint32_t state = entry->state;

	g_array_set_size(writer->path, 0);
	/* speedscope leaves an empty stack's time out. */
	if (state != STATE_RUNNING || entry->stack == STACK_EMPTY)
		g_array_append_val(writer->path, state);
	for (uint32_t at = entry->stack; at != STACK_EMPTY; at = stacks[at].caller) {
		uint32_t function = frames[stacks[at].frame].function;

		if (!writer->frame_of[function]) {
			writer->frame_of[function] = N_THREAD_STATES + writer->used->len;
			g_array_append_val(writer->used, function);
		}
		g_array_append_val(writer->path, writer->frame_of[function]);
	}
	for (guint i = writer->path->len; i-- > 0;)
		write_number(writer->out, g_array_index(writer->path, uint32_t, i),
			     i + 1 == writer->path->len);
}

static json_t *describe_group(const struct writer *writer, const struct group *group)
{
	const struct profile_thread *thread =
		&profile_threads(writer->profile, NULL)[group->entries->thread];
	const struct profile_process *process =
		&profile_processes(writer->profile, NULL)[thread->process];
	g_autofree char *name = process->pid
					? g_strdup_printf("%s %u (%s %u)", thread->name,
							  thread->tid, process->comm, process->pid)
					: g_strdup(thread->name);

	return json_pack("{ss ss ss si sI ss sI ss sI}", "type", "sampled", "name", name, "unit",
			 writer->by_samples ? "none" : "nanoseconds", "startValue", 0, "endValue",
			 (json_int_t)group->weight, "process", process->comm, "pid",
			 (json_int_t)process->pid, "thread", thread->name, "tid",
			 (json_int_t)thread->tid);
}

static void write_group(struct writer *writer, const struct group *group)
{
	fputc('{', writer->out);
	write_json(writer->out, describe_group(writer, group), JSON_EMBED);
	fputs(",\n\"samples\":[", writer->out);
	for (uint32_t i = 0; i < group->n_entries; i++) {
		fputs(i ? ",[" : "[", writer->out);
		write_stack(writer, &group->entries[i]);
		fputc(']', writer->out);
	}
	fputs("],\n\"weights\":[", writer->out);
	for (uint32_t i = 0; i < group->n_entries; i++)
		write_number(writer->out, entry_weight(writer, &group->entries[i]), i == 0);
	fputs("]}", writer->out);
}

static void write_frames(const struct writer *writer)
{
	const struct profile_function *functions = profile_functions(writer->profile, NULL);
	const struct profile_module *modules = profile_modules(writer->profile, NULL);

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++)
		fprintf(writer->out, "%s\n{\"name\":\"[%s]\",\"kind\":\"state\"}", state ? "," : "",
			thread_state_name(state));
	for (guint i = 0; i < writer->used->len; i++) {
		const struct profile_function *function =
			&functions[g_array_index(writer->used, uint32_t, i)];

		fputs(",\n", writer->out);
		write_json(writer->out,
			   json_pack("{ss ss* ss ss}", "name", function->name, "file",
				     function->file, "module", modules[function->module].name,
				     "kind", speedscope_kind_name(function->kind)),
			   0);
	}
}

bool speedscope_export(const struct profile *profile, const struct format_options *options,
		       FILE *out, GError **error)
{
	if (!export_check_weight(profile, options->weight, error))
		return false;

	const struct profile_info *info = profile_get_info(profile);
	uint32_t n_entries, n_functions;
	const struct profile_entry *unsorted = profile_entries(profile, &n_entries);
	g_autofree struct profile_entry *entries =
		g_memdup2(unsorted, n_entries * sizeof(*unsorted));

	profile_functions(profile, &n_functions);

	g_autofree uint32_t *frame_of = g_new0(uint32_t, n_functions);
	g_autoptr(GArray) used = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
	bool by_samples = options->weight == WEIGHT_SAMPLES || info->counts_only;
	struct writer writer = {profile, by_samples, out, used, frame_of, path};
	g_autoptr(GArray) groups = group_entries(&writer, entries, n_entries);

	fputs("{\"$schema\":\"" SCHEMA "\",\"exporter\":\"profd@" PROFD_VERSION "\",\"profiles\":[",
	      out);
	for (guint i = 0; i < groups->len; i++) {
		fputs(i ? ",\n" : "\n", out);
		write_group(&writer, &g_array_index(groups, struct group, i));
	}
	fputs("],\n\"shared\":{\"frames\":[", out);
	write_frames(&writer);
	fputs("]}}\n", out);
	return true;
}
