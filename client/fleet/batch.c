#include "client/fleet/batch.h"

#include "client/fleet/batch_names.h"
#include "client/fleet/row_binary.h"
#include "daemon/profile/tables.h"

/* Within a profile, equal strings have the same address. */
struct who {
	const struct profile_process *process;
	const char *cmdline;
	const char *thread;
};

struct share {
	uint64_t stack;
	uint64_t samples;
	uint64_t ns;
};

/* A row of `samples`. */
struct group {
	struct who who;
	GArray *tids;
	uint64_t samples;
	uint64_t lost;
	uint64_t ns[N_THREAD_STATES];
	uint64_t shortest_stall_ns;
	uint64_t stalls_dropped;
	GArray *entries; /* struct share, like the next */
	GArray *holdings;
};

struct builder {
	struct batch *batch;
	const struct profile *profile;
	const struct batch_label *label;
	uint32_t time;
	struct batch_names *names;
	GHashTable *groups;	  /* by struct who */
	struct group **of_thread; /* the first that each thread is in */
	struct group **of_lock;	  /* the first that waits for each lock */
	uint64_t samples;
};

static guint who_hash(const void *data)
{
	const struct who *who = data;

	return (g_direct_hash(who->process) * 31 + g_direct_hash(who->cmdline)) * 31 +
	       g_direct_hash(who->thread);
}

static gboolean who_equal(const void *first, const void *second)
{
	return memcmp(first, second, sizeof(struct who)) == 0;
}

static void group_free(void *data)
{
	struct group *group = data;

	g_array_unref(group->tids);
	g_array_unref(group->entries);
	g_array_unref(group->holdings);
	g_free(group);
}

/* What belongs to the thread itself is counted in its first group alone. */
static struct group *builder_find_group(struct builder *builder, uint32_t index, const char *title)
{
	const struct profile_thread *thread = &profile_threads(builder->profile, NULL)[index];
	const struct profile_process *process =
		&profile_processes(builder->profile, NULL)[thread->process];
	struct who who = {process, title ?: process->cmdline, thread->name};
	struct group *group = g_hash_table_lookup(builder->groups, &who);

	if (!group) {
		group = g_new0(struct group, 1);
		group->who = who;
		group->tids = g_array_new(false, false, sizeof(uint32_t));
		group->entries = g_array_new(false, false, sizeof(struct share));
		group->holdings = g_array_new(false, false, sizeof(struct share));
		g_hash_table_insert(builder->groups, &group->who, group);
	}
	if (builder->of_thread[index])
		return group;
	g_array_append_vals(group->tids, &thread->tid, 1);
	group->lost += thread->lost;
	group->stalls_dropped += thread->stalls_dropped;
	group->shortest_stall_ns = MAX(group->shortest_stall_ns, thread->shortest_stall_ns);
	return builder->of_thread[index] = group;
}

static void builder_add_entry(struct builder *builder, const struct profile_entry *entry)
{
	struct group *group = builder_find_group(builder, entry->thread, entry->title);
	struct share share = {
		batch_names_add(builder->names, group->who.process->comm, group->who.thread, entry),
		entry->samples, entry->ns};

	g_array_append_val(group->entries, share);
	group->ns[entry->state] += entry->ns;
	group->samples += entry->samples;
	builder->samples += entry->samples;
	if (!builder->of_lock[entry->wait.lock])
		builder->of_lock[entry->wait.lock] = group;
}

static void builder_add_holding(struct builder *builder, const struct profile_holding *holding)
{
	struct group *group = builder->of_lock[holding->lock];
	struct profile_entry place = {
		.stack = holding->stack, .state = holding->state, .wait.lock = holding->lock};

	if (!group)
		return;

	struct share share = {
		batch_names_add(builder->names, group->who.process->comm, holding->name, &place),
		holding->samples, holding->ns};

	g_array_append_val(group->holdings, share);
}

static void builder_put_origin(const struct builder *builder, GString *rows)
{
	row_put_integer(rows, builder->time, 4);
	row_put_integer(rows, builder->label->source, 8);
	row_put_integer(rows, builder->label->number, 8);
	row_put_string(rows, builder->label->host);
}

static void builder_put_who(const struct builder *builder, GString *rows, const struct who *who)
{
	builder_put_origin(builder, rows);
	row_put_string(rows, who->process->unit);
	row_put_string(rows, who->process->container);
	row_put_string(rows, who->process->cgroup);
	row_put_string(rows, who->process->comm);
	row_put_string(rows, who->process->exe);
	row_put_string(rows, who->cmdline);
	row_put_integer(rows, who->process->pid, 4);
	row_put_integer(rows, who->process->id, 8);
	row_put_string(rows, who->thread);
}

static int share_compare(const void *first, const void *second)
{
	const struct share *a = first, *b = second;

	return (a->stack > b->stack) - (a->stack < b->stack);
}

/* In order of their stacks, so that a row resembles the one before it and compresses well. */
static void shares_put(GString *rows, GArray *shares)
{
	struct share *all = (void *)shares->data;
	uint32_t count = 0;

	g_array_sort(shares, share_compare);
	for (uint32_t i = 0; i < shares->len; i++) {
		if (count && all[count - 1].stack == all[i].stack) {
			all[count - 1].samples += all[i].samples;
			all[count - 1].ns += all[i].ns;
		} else {
			all[count++] = all[i];
		}
	}
	row_put_length(rows, count);
	for (uint32_t i = 0; i < count; i++)
		row_put_integer(rows, all[i].stack, 8);
	row_put_length(rows, count);
	for (uint32_t i = 0; i < count; i++)
		row_put_integer(rows, MIN(all[i].samples, UINT32_MAX), 4);
	row_put_length(rows, count);
	for (uint32_t i = 0; i < count; i++)
		row_put_integer(rows, all[i].ns, 8);
}

static void builder_put_group(G_GNUC_UNUSED void *key, void *value, void *data)
{
	const struct builder *builder = data;
	const struct group *group = value;
	GString *rows = builder->batch->rows[FLEET_SAMPLES];

	builder_put_who(builder, rows, &group->who);
	row_put_length(rows, group->tids->len);
	for (uint32_t i = 0; i < group->tids->len; i++)
		row_put_integer(rows, g_array_index(group->tids, uint32_t, i), 4);
	row_put_integer(rows, group->samples, 8);
	row_put_integer(rows, group->lost, 8);
	row_put_integer(rows, group->ns[STATE_RUNNING] + group->ns[STATE_SPINNING], 8);
	row_put_integer(rows, group->ns[STATE_SPINNING], 8);
	row_put_integer(rows, group->ns[STATE_RUNNABLE], 8);
	row_put_integer(rows, group->ns[STATE_BLOCKED] + group->ns[STATE_WAITING], 8);
	row_put_integer(rows, group->ns[STATE_WAITING], 8);
	row_put_integer(rows, group->shortest_stall_ns, 8);
	row_put_integer(rows, group->stalls_dropped, 8);
	shares_put(rows, group->entries);
	shares_put(rows, group->holdings);
}

static uint64_t builder_name_path(struct builder *builder, const struct who *who,
				  const char *thread, uint32_t stack)
{
	if (stack == STACK_EMPTY && thread == who->thread)
		return 0;
	return batch_names_add(builder->names, who->process->comm, thread,
			       &(struct profile_entry){.stack = stack});
}

static void builder_put_stall(struct builder *builder, const struct profile_stall *stall)
{
	const struct who *who = &builder->of_thread[stall->thread]->who;
	struct profile_entry place = {
		.stack = stall->stack, .state = stall->state, .wait = stall->wait};
	GString *rows = builder->batch->rows[FLEET_STALLS];
	bool has_holder = stall->holder_name || stall->holder_stack != STACK_EMPTY;
	const uint64_t numbers[] = {
		stall->running_ns,
		stall->runnable_ns,
		stall->samples,
		batch_names_add(builder->names, who->process->comm, who->thread, &place),
		builder_name_path(builder, who, who->thread, stall->heaviest_stack),
		builder_name_path(builder, who, who->thread, stall->idle_stack),
		has_holder
			? builder_name_path(builder, who, stall->holder_name, stall->holder_stack)
			: 0,
	};

	builder_put_who(builder, rows, who);
	row_put_integer(rows, profile_threads(builder->profile, NULL)[stall->thread].tid, 4);
	row_put_integer(rows, stall->start_unix_ns, 8);
	row_put_integer(rows, stall->duration_ns, 8);
	row_put_integer(rows, stall->uncertainty_ns, 8);
	row_put_integer(rows, stall->usual_ns, 8);
	row_put_integer(rows, stall->ongoing, 1);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		row_put_integer(rows, numbers[i], 8);
	row_put_integer(rows, stall->wait.holder_tid, 4);
	row_put_integer(rows, stall->child_pid, 4);
	row_put_string(rows, stall->child_command);
}

static void builder_put_window(const struct builder *builder)
{
	const struct profile_info *info = profile_get_info(builder->profile);
	char *const *labels = builder->label->labels;
	size_t n_labels = labels ? g_strv_length((char **)labels) : 0;
	GString *rows = builder->batch->rows[FLEET_WINDOWS];

	builder_put_origin(builder, rows);
	row_put_length(rows, n_labels);
	for (size_t i = 0; i < n_labels; i++) {
		g_autofree char *name = g_strndup(labels[i], strcspn(labels[i], "="));

		row_put_string(rows, name);
	}
	row_put_length(rows, n_labels);
	for (size_t i = 0; i < n_labels; i++)
		row_put_string(rows, strchr(labels[i], '=') + 1);
	row_put_integer(rows, builder->label->begin_ns, 8);
	row_put_integer(rows, builder->label->end_ns, 8);
	row_put_integer(rows, info->since_unix_ns, 8);
	row_put_integer(rows, info->until_unix_ns, 8);
	row_put_integer(rows, profile_covered_ns(builder->profile), 8);
	row_put_integer(rows, info->n_cpus, 4);
	row_put_integer(rows, (uint64_t)CLAMP(info->quality.sweep_hz * 1000, 0, UINT32_MAX), 4);
	row_put_integer(rows, g_hash_table_size(builder->groups), 4);
	row_put_integer(rows, builder->samples, 8);
}

static void builder_run(struct builder *builder, const struct tables *tables)
{
	for (uint32_t i = 0; i < tables->counts[TABLE_ENTRIES]; i++)
		builder_add_entry(builder, tables_row(tables, TABLE_ENTRIES, i));
	for (uint32_t i = 0; i < tables->counts[TABLE_THREADS]; i++) {
		if (!builder->of_thread[i])
			builder_find_group(builder, i, NULL);
	}
	for (uint32_t i = 0; i < tables->counts[TABLE_HOLDINGS]; i++)
		builder_add_holding(builder, tables_row(tables, TABLE_HOLDINGS, i));
	for (uint32_t i = 0; i < tables->counts[TABLE_STALLS]; i++)
		builder_put_stall(builder, tables_row(tables, TABLE_STALLS, i));
	g_hash_table_foreach(builder->groups, builder_put_group, builder);
	builder_put_window(builder);
}

struct batch *batch_new(const struct profile *profile, const struct batch_label *label,
			struct sent_names *sent)
{
	const struct profile_info *info = profile_get_info(profile);
	struct tables tables = profile_tables(profile);
	struct builder builder = {g_new0(struct batch, 1), profile, label,
				  schema_time_of(info->since_unix_ns, info->until_unix_ns)};

	for (enum fleet_table table = 0; table < N_FLEET_TABLES; table++)
		builder.batch->rows[table] = g_string_new(NULL);
	builder.names = batch_names_new(builder.batch, profile, label->source, builder.time, sent);
	builder.groups = g_hash_table_new_full(who_hash, who_equal, NULL, group_free);
	builder.of_thread = g_new0(struct group *, tables.counts[TABLE_THREADS] + 1);
	builder.of_lock = g_new0(struct group *, tables.counts[TABLE_LOCKS] + 1);
	builder_run(&builder, &tables);
	g_free(builder.of_lock);
	g_free(builder.of_thread);
	g_hash_table_unref(builder.groups);
	batch_names_free(builder.names);
	return builder.batch;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	for (enum fleet_table table = 0; table < N_FLEET_TABLES; table++)
		g_string_free(batch->rows[table], true);
	g_free(batch);
}
