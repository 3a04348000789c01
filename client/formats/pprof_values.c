#include "client/formats/pprof_values.h"

#include "client/render/render.h"
#include "daemon/profile/duration.h"

#include <string.h>

#define NAME_BYTES 64

static const struct pprof_column no_column = {-1};

struct sample_type {
	char type[NAME_BYTES], unit[NAME_BYTES]; /* in lower case, and safe to print */
	struct pprof_column column;
};

static const struct {
	const char *singular, *symbol;
	int64_t ns;
} time_units[] = {
	{"nanosecond", "ns", 1},
	{"microsecond", "us", NS_PER_US},
	{"millisecond", "ms", NS_PER_MS},
	{"second", "s", NS_PER_S},
};

static void read_name(pprof_file *file, int64_t index, char name[NAME_BYTES])
{
	g_autofree char *text = pprof_file_text(file, index);
	g_autofree char *lower = g_ascii_strdown(text, MIN(strlen(text), NAME_BYTES));
	g_autofree char *safe = render_escape(lower);

	g_strlcpy(name, safe, NAME_BYTES);
}

static struct sample_type read_type(pprof_file *file, enum pprof_field field, uint32_t index)
{
	PPROF_ROW Pprof__ValueType *row = pprof_file_unpack(file, field, index);
	struct sample_type type = {.column = {index}};

	if (!row)
		return type;
	read_name(file, row->type, type.type);
	read_name(file, row->unit, type.unit);
	for (size_t i = 0; i < G_N_ELEMENTS(time_units); i++) {
		if (g_str_has_prefix(type.unit, time_units[i].singular) ||
		    g_str_equal(type.unit, time_units[i].symbol))
			type.column.scale_ns = time_units[i].ns;
	}
	return type;
}

static bool is_time(const struct sample_type *type)
{
	return type->column.scale_ns != 0;
}

static bool is_off_cpu(const struct sample_type *type)
{
	return is_time(type) && g_str_has_prefix(type->type, "off");
}

static bool is_cpu(const struct sample_type *type)
{
	return is_time(type) && !is_off_cpu(type) &&
	       (strstr(type->type, "cpu") || g_str_has_prefix(type->type, "task-clock"));
}

static bool is_wall(const struct sample_type *type)
{
	return is_time(type) && strstr(type->type, "wall");
}

static bool is_count(const struct sample_type *type)
{
	return g_str_equal(type->unit, "count");
}

static bool is_samples(const struct sample_type *type)
{
	return is_count(type) && strstr(type->type, "sample") && !strstr(type->type, "alloc");
}

static bool is_any(const struct sample_type *type G_GNUC_UNUSED)
{
	return true;
}

/* The file's default if it fits, and else the last that does, which is pprof's own rule. */
static const struct sample_type *find_type(const GArray *types, const char *preferred,
					   bool (*fits)(const struct sample_type *))
{
	const struct sample_type *found = NULL;

	for (guint i = 0; i < types->len; i++) {
		const struct sample_type *type = &g_array_index(types, struct sample_type, i);

		if (fits(type) && !(found && g_str_equal(found->type, preferred)))
			found = type;
	}
	return found;
}

static void choose_time(const struct sample_type *time, const struct sample_type *cpu,
			bool has_states, struct pprof_values *values)
{
	values->time = time->column;
	values->cpu_only = !has_states && is_cpu(time);
	if (has_states || is_cpu(time))
		return;
	if (is_wall(time) && cpu) {
		values->cpu = cpu->column;
		values->state = STATE_BLOCKED;
		values->warning = g_strdup_printf(
			"it has no thread states, so '%s' beyond '%s' is shown as blocked",
			time->type, cpu->type);
	} else if (g_str_equal(time->type, "delay")) {
		values->state = STATE_WAITING; /* Go's block and mutex profiles */
	} else if (is_off_cpu(time)) {
		values->state = STATE_BLOCKED;
	} else {
		values->warning = g_strdup_printf(
			"it has no thread states, so all of '%s' is shown as running, waits too",
			time->type);
	}
}

/* Samples become time where the file says how much CPU time each stands for. */
static bool choose_period(pprof_file *file, const struct sample_type *samples,
			  struct pprof_values *values)
{
	if (!samples || !file->rows[PPROF_PERIOD_TYPE]->len || file->numbers[PPROF_PERIOD] <= 0)
		return false;

	struct sample_type period = read_type(file, PPROF_PERIOD_TYPE, 0);
	struct pprof_column time = samples->column;

	if (!is_cpu(&period) || __builtin_mul_overflow(file->numbers[PPROF_PERIOD],
						       period.column.scale_ns, &time.scale_ns))
		return false;
	values->time = time;
	values->cpu_only = true;
	return true;
}

static bool choose_counts(pprof_file *file, const struct sample_type *type, enum weight_unit weight,
			  struct pprof_values *values)
{
	if (!type)
		return pprof_file_refuse(file, "it has no counts; leave out --weight");
	if (weight == WEIGHT_MICROSECONDS)
		return pprof_file_refuse(file,
					 "it has '%s' in %s, and no times; leave out --weight",
					 type->type, type->unit);
	values->count = type->column;
	if (is_samples(type))
		return true;
	g_snprintf(values->thread_name, sizeof(values->thread_name), "[%s, %s]", type->type,
		   type->unit);
	values->warning = g_strdup_printf("what is shown as samples is its '%s' (unit: %s), "
					  "not time",
					  type->type, type->unit);
	return true;
}

bool pprof_values_choose(pprof_file *file, enum weight_unit weight, bool has_states,
			 struct pprof_values *values)
{
	g_autoptr(GArray) types = g_array_new(false, false, sizeof(struct sample_type));
	char preferred[NAME_BYTES];

	*values = (struct pprof_values){no_column, no_column, no_column, .thread_name = "[all]"};
	read_name(file, file->numbers[PPROF_DEFAULT_SAMPLE_TYPE], preferred);
	for (guint i = 0; i < file->rows[PPROF_SAMPLE_TYPES]->len; i++) {
		struct sample_type type = read_type(file, PPROF_SAMPLE_TYPES, i);

		g_array_append_val(types, type);
	}
	if (file->error || !types->len)
		return pprof_file_fail(file, "it has no sample type");

	const struct sample_type *samples = find_type(types, preferred, is_samples);
	const struct sample_type *count = samples ?: find_type(types, preferred, is_count);
	const struct sample_type *cpu = find_type(types, preferred, is_cpu);
	const struct sample_type *time =
		find_type(types, preferred, is_wall) ?: cpu ?: find_type(types, preferred, is_time);

	if (weight == WEIGHT_SAMPLES)
		return choose_counts(file, count, weight, values);
	if (time)
		choose_time(time, cpu, has_states, values);
	else if (!choose_period(file, samples, values))
		return choose_counts(file, find_type(types, preferred, is_any), weight, values);
	values->count = samples ? samples->column : no_column;
	return !file->error;
}
