#include "client/fleet/sums.h"

#include "client/cli/errors.h"
#include "client/fleet/schema.h"
#include "client/formats/importing.h"
#include "daemon/profile/duration.h"

#include <inttypes.h>

#define MAX_STACKS 500000
#define DAY_NS ((int64_t)NS_PER_DAY)

struct frame_slot {
	uint64_t id;
	uint32_t frame;
	bool known;
};

struct gathering {
	const struct question *question;
	struct sums *sums;
	char *days;	   /* the condition for the rows of `stacks` and `frames` */
	GHashTable *slots; /* a set of struct frame_slot */
	GPtrArray *chains; /* each stack's slots, one after another */
};

static const char *gathering_get_string(const struct gathering *gathering,
					struct row_cursor *cursor)
{
	g_autofree char *text = row_get_string(cursor);

	return g_string_chunk_insert_const(gathering->sums->strings, text);
}

static const char *gathering_get_optional(const struct gathering *gathering,
					  struct row_cursor *cursor)
{
	const char *text = gathering_get_string(gathering, cursor);

	return *text ? text : NULL;
}

static bool read_sum(struct row_cursor *cursor, void *data)
{
	struct gathering *gathering = data;
	struct stack_sum sum = {.id = row_get_integer(cursor, 8)};

	if (gathering->question->fleet->by_unit)
		sum.unit = gathering_get_optional(gathering, cursor);
	sum.samples = row_get_integer(cursor, 8);
	sum.ns = row_get_integer(cursor, 8);
	g_array_append_val(gathering->sums->stacks, sum);
	return gathering->sums->stacks->len <= MAX_STACKS;
}

/* WHERE would be tested after the ARRAY JOIN, on a copy of a row's names for each of its stacks. */
static bool gathering_add_up(struct gathering *gathering, GError **error)
{
	const struct question *question = gathering->question;
	const char *keys = question->fleet->by_unit ? "stack, unit" : "stack";

	return question_select(question, read_sum, gathering, error,
			       "%s, sum(n), sum(ns) AS total FROM %s.samples ARRAY JOIN "
			       "entry_stacks AS stack, entry_samples AS n, entry_ns AS ns "
			       "PREWHERE %s GROUP BY %s ORDER BY total DESC LIMIT %d",
			       keys, question->database, question->samples, keys, MAX_STACKS);
}

/* Two queries have added up the same time, so an answer that lacks a part shows. */
static bool gathering_check_total(const struct gathering *gathering, const struct census *census,
				  GError **error)
{
	const GArray *stacks = gathering->sums->stacks;
	uint64_t difference = 0;

	for (guint i = 0; i < census->hosts->len; i++)
		difference += times_total(&((struct fleet_host *)census->hosts->pdata[i])->times);
	for (guint i = 0; i < stacks->len; i++)
		difference -= g_array_index(stacks, struct stack_sum, i).ns;
	return difference == 0 || stacks->len == MAX_STACKS ||
	       fail(error,
		    "the times of the stacks at %s do not add up to those of the hosts; ask again, "
		    "and if it stays so, check that the replicas agree",
		    clickhouse_get_name(gathering->question->clickhouse));
}

static struct frame_slot *gathering_find_slot(struct gathering *gathering, uint64_t id)
{
	struct frame_slot *slot = g_hash_table_lookup(gathering->slots, &id);

	if (!slot) {
		slot = g_new(struct frame_slot, 1);
		*slot = (struct frame_slot){id};
		g_hash_table_add(gathering->slots, slot);
	}
	return slot;
}

static bool gathering_read_chain(struct gathering *gathering, struct row_cursor *cursor,
				 struct named_stack *stack)
{
	size_t n_frames = row_get_length(cursor);

	if (n_frames > IMPORT_MAX_FRAMES - gathering->chains->len)
		return false;
	stack->first_frame = gathering->chains->len;
	stack->n_frames = n_frames;
	for (size_t i = 0; i < n_frames; i++) {
		g_ptr_array_add(gathering->chains,
				gathering_find_slot(gathering, row_get_integer(cursor, 8)));
		if (cursor->failed || g_hash_table_size(gathering->slots) > IMPORT_MAX_NAMES)
			return false;
	}
	return true;
}

static bool read_stack(struct row_cursor *cursor, void *data)
{
	struct gathering *gathering = data;
	struct sums *sums = gathering->sums;
	struct named_stack stack = {.id = row_get_integer(cursor, 8)};
	struct profile_lock lock = {0};

	stack.comm = gathering_get_string(gathering, cursor);
	stack.thread = gathering_get_string(gathering, cursor);
	stack.entry.state = row_get_integer(cursor, 1);
	stack.entry.truncation = row_get_integer(cursor, 1);
	stack.entry.wait.flags = row_get_integer(cursor, 4);
	lock.kind = row_get_integer(cursor, 1);
	lock.name = gathering_get_optional(gathering, cursor);
	if (stack.entry.state >= N_THREAD_STATES || stack.entry.truncation > N_TRUNCATIONS ||
	    lock.kind >= N_LOCK_KINDS || !gathering_read_chain(gathering, cursor, &stack))
		return false;
	/* Nothing says that two call paths wait for the same nameless lock, so each has its own. */
	if (!lock.name && lock_kind_is_primitive(lock.kind) && lock.kind != LOCK_GIL)
		lock.pid = g_hash_table_size(sums->names) + 1;
	if (lock.kind != LOCK_NONE)
		stack.entry.wait.lock = profile_intern_lock(sums->profile, &lock);
	return g_hash_table_add(sums->names, g_memdup2(&stack, sizeof(stack))) &&
	       g_hash_table_size(sums->names) <= sums->stacks->len;
}

static bool read_frame(struct row_cursor *cursor, void *data)
{
	struct gathering *gathering = data;
	struct profile *profile = gathering->sums->profile;
	uint64_t id = row_get_integer(cursor, 8);
	struct frame_slot *slot = g_hash_table_lookup(gathering->slots, &id);
	struct profile_module module = {0};
	struct profile_function function = {0};
	struct profile_frame frame = {0};

	function.name = gathering_get_string(gathering, cursor);
	function.file = gathering_get_optional(gathering, cursor);
	function.kind = row_get_integer(cursor, 1);
	function.unnamed = row_get_integer(cursor, 1);
	module.name = gathering_get_string(gathering, cursor);
	module.path = gathering_get_optional(gathering, cursor);
	module.build_id = gathering_get_optional(gathering, cursor);
	module.problem = gathering_get_optional(gathering, cursor);
	frame.inlined = row_get_integer(cursor, 1);
	if (!slot || slot->known || function.kind > FUNCTION_MARKER)
		return false;
	function.module = profile_intern_module(profile, &module);
	frame.function = profile_intern_function(profile, &function);
	*slot = (struct frame_slot){id, profile_intern_frame(profile, &frame), true};
	return true;
}

static int compare_ids(const void *left, const void *right)
{
	return compare_descending(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* @from is columns, a table and a condition. Each part of @ids, which are sorted, is one range. */
static bool gathering_look_up(struct gathering *gathering, const char *from, const GArray *ids,
			      row_reader *read, GError **error)
{
	for (guint first = 0; first < ids->len; first += QUESTION_MAX_IDS) {
		g_autofree char *list = question_list_ids(&g_array_index(ids, uint64_t, first),
							  MIN(ids->len - first, QUESTION_MAX_IDS));

		if (!question_select(gathering->question, read, gathering, error,
				     "id, %s AND id IN %s LIMIT 1 BY id", from, list))
			return false;
	}
	return true;
}

static bool gathering_name_stacks(struct gathering *gathering, const GPtrArray *comms,
				  GError **error)
{
	GArray *stacks = gathering->sums->stacks;
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GString) from = g_string_new(NULL);

	g_array_sort(stacks, compare_ids);
	for (guint i = 0; i < stacks->len; i++) {
		uint64_t id = g_array_index(stacks, struct stack_sum, i).id;

		if (i == 0 || id != g_array_index(ids, uint64_t, ids->len - 1))
			g_array_append_val(ids, id);
	}
	g_string_printf(from,
			"comm, thread, state, truncation, wait_flags, lock_kind, lock_name, frames "
			"FROM %s.stacks WHERE %s",
			gathering->question->database, gathering->days);
	for (guint i = 0; i < comms->len; i++)
		sql_append_string(g_string_append(from, i ? "," : " AND comm IN ("),
				  comms->pdata[i]);
	g_string_append(from, comms->len ? ")" : "");
	return gathering_look_up(gathering, from->str, ids, read_stack, error);
}

static bool gathering_name_frames(struct gathering *gathering, GError **error)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));
	g_autofree char *from = g_strdup_printf(
		"`function`, function_file, kind, unnamed, module, module_path, build_id, "
		"module_problem, inlined FROM %s.frames WHERE %s",
		gathering->question->database, gathering->days);
	GHashTableIter iter;
	void *slot;

	g_hash_table_iter_init(&iter, gathering->slots);
	while (g_hash_table_iter_next(&iter, &slot, NULL))
		g_array_append_val(ids, ((struct frame_slot *)slot)->id);
	g_array_sort(ids, compare_ids);
	return gathering_look_up(gathering, from, ids, read_frame, error);
}

static bool gathering_link_stacks(const struct gathering *gathering, GError **error)
{
	struct profile *profile = gathering->sums->profile;
	GHashTableIter iter;
	void *key;

	g_hash_table_iter_init(&iter, gathering->sums->names);
	while (g_hash_table_iter_next(&iter, &key, NULL)) {
		struct named_stack *stack = key;

		for (uint32_t i = 0; i < stack->n_frames && !stack->lacks_frames; i++) {
			const struct frame_slot *slot =
				gathering->chains->pdata[stack->first_frame + i];

			stack->lacks_frames = !slot->known;
			if (slot->known)
				stack->entry.stack = profile_intern_stack(
					profile, stack->entry.stack, slot->frame);
			if (stack->entry.stack > IMPORT_MAX_STACKS)
				return fail(error,
					    "the answer has too many distinct calls to hold; "
					    "choose fewer programs or a shorter period");
		}
	}
	return true;
}

/* Names are stored once a day, under its start. */
static char *describe_days(const struct census *census)
{
	GString *sql = g_string_new(NULL);
	int64_t since_ns = census->since_unix_ns, until_ns = census->until_unix_ns;

	schema_append_near(sql, since_ns - since_ns % DAY_NS, until_ns - until_ns % DAY_NS);
	return g_string_free(sql, false);
}

struct sums *sums_gather(const struct question *question, const struct census *census,
			 GError **error)
{
	g_autoptr(sums_t) sums = g_new(struct sums, 1);
	g_autoptr(GHashTable) slots =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	g_autoptr(GPtrArray) chains = g_ptr_array_new();
	g_autofree char *days = describe_days(census);
	struct gathering gathering = {question, sums, days, slots, chains};

	*sums = (struct sums){
		profile_new(),
		g_array_new(false, false, sizeof(struct stack_sum)),
		g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
		g_string_chunk_new(4096),
	};
	if (!gathering_add_up(&gathering, error) ||
	    !gathering_check_total(&gathering, census, error) ||
	    !gathering_name_stacks(&gathering, census->comms, error) ||
	    !gathering_name_frames(&gathering, error) || !gathering_link_stacks(&gathering, error))
		return NULL;
	return g_steal_pointer(&sums);
}

void sums_free(struct sums *sums)
{
	if (!sums)
		return;
	profile_free(sums->profile);
	g_array_unref(sums->stacks);
	g_hash_table_unref(sums->names);
	g_string_chunk_free(sums->strings);
	g_free(sums);
}

const struct named_stack *sums_find(const struct sums *sums, uint64_t id)
{
	const struct named_stack *stack = g_hash_table_lookup(sums->names, &id);

	return stack && !stack->lacks_frames ? stack : NULL;
}
