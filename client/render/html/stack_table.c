#include "client/render/html/stack_table.h"

#include "daemon/profile/hash.h"
#include "daemon/profile/row_index.h"
#include "daemon/profile/selection.h"
#include "daemon/summary/diff/pairing.h"

#define HELD_UP (WAIT_STUCK | WAIT_UNINTERRUPTIBLE | WAIT_STOPPED)

struct builder {
	GArray *keys; /* of each node but the root: its caller in the high half, then its frame */
	struct row_index index;
	GString *nodes;
	GString *entries;
	uint32_t n_entries;
	json_t *functions;
	json_t *threads;
	GHashTable *strings; /* the place of each in @string_list, from 1 */
	json_t *string_list; /* modules and files, which many functions share */
};

/* One profile's part of the table. */
struct part {
	const struct view *view;
	const uint32_t *functions; /* the table's for each of the view's; NULL: the same */
	enum side side;
	uint32_t states;
};

struct wanted_node {
	const GArray *keys;
	uint64_t key;
};

static void put_number(GString *bytes, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		g_string_append_c(bytes, (char)(number | 0x80));
	g_string_append_c(bytes, (char)number);
}

static bool node_matches(const void *data, uint32_t position)
{
	const struct wanted_node *wanted = data;

	return g_array_index(wanted->keys, uint64_t, position) == wanted->key;
}

static uint32_t intern_node(struct builder *builder, uint32_t caller, uint32_t frame)
{
	struct wanted_node wanted = {builder->keys, (uint64_t)caller << 32 | frame};
	uint32_t next = builder->keys->len;
	uint32_t position = row_index_intern(&builder->index, hash_word(hash_mix(wanted.key)),
					     node_matches, &wanted, next);

	if (position == next) {
		g_array_append_val(builder->keys, wanted.key);
		put_number(builder->nodes, position + 1 - caller);
		put_number(builder->nodes, frame);
	}
	return position + 1;
}

/* The node of each of the profile's stacks. Two builds inline differently, so a pair ignores it. */
static uint32_t *add_nodes(struct builder *builder, const struct part *part)
{
	const struct view *view = part->view;
	const struct profile_frame *frames = profile_frames(view->profile, NULL);
	uint32_t n_stacks;
	const struct profile_stack *stacks = profile_stacks(view->profile, &n_stacks);
	uint32_t *nodes = g_new0(uint32_t, n_stacks);

	row_index_reserve(&builder->index, n_stacks);
	for (uint32_t i = 0; i < n_stacks; i++) {
		uint32_t function = view->calls[i].function, caller = view->calls[i].caller;
		bool inlined = i != STACK_EMPTY && frames[stacks[i].frame].inlined;

		nodes[i] = intern_node(builder, caller == STACK_EMPTY ? 0 : nodes[caller],
				       part->functions ? part->functions[function] * 2
						       : function * 2 + inlined);
	}
	return nodes;
}

static unsigned int find_activity(const struct profile_entry *entry)
{
	bool held_up = entry->state >= STATE_BLOCKED && (entry->wait.flags & HELD_UP);

	return held_up ? N_THREAD_STATES + entry->state - STATE_BLOCKED : entry->state;
}

static void add_threads(struct builder *builder, const struct view *view)
{
	uint32_t count;
	const struct profile_thread *threads = profile_threads(view->profile, &count);

	for (uint32_t i = 0; i < count; i++) {
		const struct profile_process *process = view_process_of(view, i);

		json_array_append_new(builder->threads,
				      json_pack("[s I s I]", threads[i].name,
						(json_int_t)threads[i].tid, process->comm ?: "",
						(json_int_t)process->pid));
	}
}

static void add_part(struct builder *builder, const struct part *part)
{
	g_autofree uint32_t *nodes = add_nodes(builder, part);
	struct selection chosen = {.states = part->states};
	size_t first_thread = json_array_size(builder->threads);
	uint32_t count;
	const struct profile_entry *entries = profile_entries(part->view->profile, &count);

	add_threads(builder, part->view);
	for (uint32_t at = 0; at < count; at++) {
		const struct profile_entry *entry = &entries[at];

		if (!selection_matches_state(&chosen, entry->state))
			continue;
		put_number(builder->entries, nodes[entry->stack]);
		put_number(builder->entries, first_thread + entry->thread);
		put_number(builder->entries, find_activity(entry));
		put_number(builder->entries, part->side);
		put_number(builder->entries, entry->samples);
		put_number(builder->entries, view_weight(part->view, entry));
		builder->n_entries++;
	}
}

static int intern_string(struct builder *builder, const char *text)
{
	int number = GPOINTER_TO_INT(g_hash_table_lookup(builder->strings, text));

	if (!number) {
		json_array_append_new(builder->string_list, json_string_nocheck(text));
		number = (int)json_array_size(builder->string_list);
		g_hash_table_insert(builder->strings, (void *)text, GINT_TO_POINTER(number));
	}
	return number - 1;
}

static json_t *describe_function(struct builder *builder, const char *name,
				 const struct view_function *function)
{
	return json_pack("[s i i i]", name, intern_string(builder, function->module ?: ""),
			 intern_string(builder, function->file ?: ""), function->kind);
}

static struct builder builder_begin(void)
{
	return (struct builder){
		.keys = g_array_new(false, false, sizeof(uint64_t)),
		.nodes = g_string_new(NULL),
		.entries = g_string_new(NULL),
		.functions = json_array(),
		.threads = json_array(),
		.strings = g_hash_table_new(g_str_hash, g_str_equal),
		.string_list = json_array(),
	};
}

static char *finish_bytes(GString *bytes)
{
	char *text = g_base64_encode((const guchar *)bytes->str, bytes->len);

	g_string_free(bytes, true);
	return text;
}

static struct stack_table builder_finish(struct builder *builder, const struct view *base,
					 const struct view *current)
{
	struct stack_table table = {
		json_pack("{so so so sI sI s[bb]}", "functions", builder->functions, "threads",
			  builder->threads, "strings", builder->string_list, "nodes",
			  (json_int_t)builder->keys->len + 1, "entries",
			  (json_int_t)builder->n_entries, "counts_only", base->counts_only,
			  current->counts_only),
		finish_bytes(builder->nodes),
		finish_bytes(builder->entries),
	};

	g_array_unref(builder->keys);
	row_index_clear(&builder->index);
	g_hash_table_unref(builder->strings);
	return table;
}

struct stack_table stack_table_of_profile(const struct profile *profile)
{
	struct builder builder = builder_begin();
	struct view view;

	view_init(&view, profile, true, &(struct report_origin){0});
	for (const struct view_function *at = view.functions;
	     at < view.functions + view.n_functions; at++)
		json_array_append_new(builder.functions, describe_function(&builder, at->name, at));
	add_part(&builder, &(struct part){&view, .side = SIDE_CURRENT});

	struct stack_table table = builder_finish(&builder, &view, &view);

	view_clear(&view);
	return table;
}

/* The pairing numbers functions as it meets them, the current profile's first. */
static void add_paired_side(struct builder *builder, const struct pairing *pairing, enum side side,
			    uint32_t states)
{
	const struct paired_view *paired = &pairing->sides[side];

	for (uint32_t i = 0; i < paired->view.n_functions; i++) {
		const char *name = pairing_function(pairing, paired->functions[i])->name;

		if (paired->functions[i] == json_array_size(builder->functions))
			json_array_append_new(
				builder->functions,
				describe_function(builder, name, &paired->view.functions[i]));
	}
	add_part(builder, &(struct part){&paired->view, paired->functions, side, states});
}

struct stack_table stack_table_of_pair(const struct profile *base, const struct profile *current,
				       uint32_t states)
{
	struct builder builder = builder_begin();
	struct pairing pairing;

	pairing_init(&pairing, base, current);
	add_paired_side(&builder, &pairing, SIDE_CURRENT, states);
	add_paired_side(&builder, &pairing, SIDE_BASE, states);

	struct stack_table table = builder_finish(&builder, &pairing.sides[SIDE_BASE].view,
						  &pairing.sides[SIDE_CURRENT].view);

	pairing_clear(&pairing);
	return table;
}

void stack_table_clear(struct stack_table *table)
{
	json_decref(table->legend);
	g_free(table->nodes);
	g_free(table->entries);
}
