#include "daemon/capture/timeline/block.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/timeline/stall_note.h"
#include "daemon/profile/hash.h"
#include "daemon/profile/packing.h"
#include "daemon/profile/row_index.h"

#include <sys/mman.h>

#define MAX_LOG_BYTES (2U << 20)
#define MAX_NODES (UINT16_MAX + 1U)
#define MAX_SITES MAX_NODES /* each is in a node */
#define MAX_THREADS (64U << 10)
#define MAX_TITLES (16U << 10)
#define MAX_FACTS (32U << 10)
#define MAX_STALLS (16U << 10)
#define MAX_MOMENT_BYTES 96
#define MARK_BYTES (16U << 10)

/* In place of a state: a sample as most are, of the last one's weight and without facts. */
#define USUAL_SAMPLE 3

/* A place in the log at which a reader can begin. */
struct mark {
	size_t log_bytes;
	struct log_state state;
	uint64_t end_ns; /* of all that comes before */
};

/* Mapped whole, but only the pages written to take memory. */
struct arrays {
	uint8_t log[MAX_LOG_BYTES];
	struct node nodes[MAX_NODES];
	struct site *sites[MAX_SITES];
	struct thread *threads[MAX_THREADS];
	text_t *titles[MAX_TITLES];
	struct wait_facts facts[MAX_FACTS];
	struct stall_note *stalls[MAX_STALLS];
};

struct block {
	unsigned int refs;
	uint32_t serial;
	struct arrays *arrays;
	size_t log_bytes;
	size_t novelty_bytes;
	uint32_t n_nodes;
	uint32_t n_sites;
	uint32_t n_threads;
	uint32_t n_titles;
	uint32_t n_facts;
	uint32_t n_stalls;
	size_t stall_bytes;
	struct log_state state;
	uint64_t end_ns;
	struct row_index node_index; /* all three are gone once it is sealed */
	GHashTable *facts_index;
	GHashTable *title_index;
	uint32_t n_marks;
	struct mark marks[MAX_LOG_BYTES / MARK_BYTES];
};

struct node_search {
	const struct node *nodes;
	struct node wanted;
};

static bool node_matches(const void *data, uint32_t position)
{
	const struct node_search *search = data;

	return memcmp(&search->nodes[position], &search->wanted, sizeof(struct node)) == 0;
}

struct block *block_new(uint32_t serial)
{
	struct block *block = g_new0(struct block, 1);

	block->refs = 1;
	block->serial = serial;
	block->arrays = mmap(NULL, sizeof(struct arrays), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (block->arrays == MAP_FAILED)
		g_error("out of memory for the timeline");
	madvise(block->arrays, sizeof(struct arrays), MADV_NOHUGEPAGE);
	block->n_nodes = block->n_titles = block->n_facts = 1;
	block->facts_index = g_hash_table_new(wait_facts_hash, wait_facts_equal);
	block->title_index = g_hash_table_new(NULL, NULL);
	return block;
}

static struct block *block_ref(struct block *block)
{
	block->refs++;
	return block;
}

void block_seal(struct block *block)
{
	row_index_clear(&block->node_index);
	g_clear_pointer(&block->title_index, g_hash_table_unref);
	g_clear_pointer(&block->facts_index, g_hash_table_unref);
}

void block_unref(void *data)
{
	struct block *block = data;

	if (!block || --block->refs > 0)
		return;
	block_seal(block);
	for (uint32_t i = 0; i < block->n_sites; i++)
		site_unref(block->arrays->sites[i]);
	for (uint32_t i = 0; i < block->n_threads; i++)
		thread_unref(block->arrays->threads[i]);
	for (uint32_t i = 1; i < block->n_titles; i++)
		text_unref(block->arrays->titles[i]);
	for (uint32_t i = 1; i < block->n_facts; i++)
		wait_facts_assign(&block->arrays->facts[i], NULL);
	for (uint32_t i = 0; i < block->n_stalls; i++)
		g_free(block->arrays->stalls[i]);
	munmap(block->arrays, sizeof(struct arrays));
	g_free(block);
}

bool block_has_room(const struct block *block, size_t n_sites, size_t n_scenes)
{
	return block->log_bytes + MAX_MOMENT_BYTES <= MAX_LOG_BYTES &&
	       block->n_nodes + n_sites <= MAX_NODES &&
	       block->n_threads + n_scenes <= MAX_THREADS &&
	       block->n_titles + n_scenes <= MAX_TITLES && block->n_facts + n_scenes <= MAX_FACTS &&
	       block->n_stalls < MAX_STALLS;
}

size_t block_bytes(const struct block *block)
{
	return block->log_bytes + block->stall_bytes + block->n_facts * sizeof(struct wait_facts) +
	       block->n_nodes * sizeof(struct node) +
	       block->node_index.n_slots * sizeof(struct row_slot) +
	       (block->n_sites + block->n_threads) * sizeof(void *);
}

size_t block_novelty_bytes(const struct block *block)
{
	return block->novelty_bytes;
}

uint64_t block_end_ns(const struct block *block)
{
	return block->end_ns;
}

static uint32_t block_intern_stack(struct block *block, GPtrArray *sites)
{
	struct arrays *arrays = block->arrays;
	uint32_t index = 0;

	for (size_t i = sites->len; i-- > 0;) {
		struct site *site = sites->pdata[i];

		if (site->block_serial != block->serial) {
			block->novelty_bytes += site->block_serial ? 0 : SITE_BYTES;
			site->block_serial = block->serial;
			site->block_index = block->n_sites;
			arrays->sites[block->n_sites++] = site_ref(site);
		}

		struct node_search search = {arrays->nodes, {index, site->block_index}};

		index = row_index_intern(&block->node_index,
					 hash_word((uint64_t)index << 32 | site->block_index),
					 node_matches, &search, block->n_nodes);
		if (index == block->n_nodes)
			arrays->nodes[block->n_nodes++] = search.wanted;
	}
	return index;
}

static uint32_t block_intern_title(struct block *block, text_t *title)
{
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(block->title_index, title));

	if (!index) {
		index = block->n_titles++;
		block->arrays->titles[index] = text_ref(title);
		block->novelty_bytes += strlen(title);
		g_hash_table_insert(block->title_index, title, GUINT_TO_POINTER(index));
	}
	return index;
}

static uint32_t block_intern_facts(struct block *block, const struct wait_facts *wanted)
{
	struct wait_facts *facts = g_hash_table_lookup(block->facts_index, wanted);

	if (!facts) {
		facts = &block->arrays->facts[block->n_facts++];
		wait_facts_assign(facts, wanted);
		block->novelty_bytes += facts->subject ? strlen(facts->subject) : 0;
		g_hash_table_add(block->facts_index, facts);
	}
	return facts - block->arrays->facts;
}

static void number_put(struct block *block, uint64_t value)
{
	block->log_bytes += number_write(block->arrays->log + block->log_bytes, value);
}

static uint64_t number_get(struct block_reader *reader)
{
	uint64_t value = 0;

	for (int shift = 0;; shift += 7) {
		uint8_t byte = *reader->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
}

/* Moments are logged roughly in order, so a time is a signed step from the one before. */
static void time_put(struct block *block, uint64_t time_ns)
{
	uint64_t time_us = time_ns / NS_PER_US, last_us = block->state.time_us;

	number_put(block,
		   time_us >= last_us ? (time_us - last_us) * 2 : (last_us - time_us) * 2 + 1);
	block->state.time_us = time_us;
}

static uint64_t time_get(struct block_reader *reader)
{
	uint64_t step = number_get(reader);

	reader->state.time_us += step % 2 ? -(step / 2) : step / 2;
	return reader->state.time_us * NS_PER_US;
}

void block_intern(struct block *block, struct moment *moment, struct thread *thread,
		  const struct scene *scene)
{
	if (thread->block_serial != block->serial) {
		block->novelty_bytes +=
			thread->block_serial
				? 0
				: 2 * IDENTITY_BYTES + (thread->title ? strlen(thread->title) : 0);
		thread->block_serial = block->serial;
		thread->block_index = block->n_threads;
		block->arrays->threads[block->n_threads++] = thread_ref(thread);
	}
	moment->thread = thread->block_index;
	block->end_ns = MAX(block->end_ns, moment->until_ns);
	if (!scene)
		return;

	bool has_stack = scene->sites && block->n_nodes + scene->sites->len <= MAX_NODES;

	moment->node = has_stack ? block_intern_stack(block, scene->sites) : 0;
	moment->title = scene->title ? block_intern_title(block, scene->title) : 0;
	moment->facts =
		wait_facts_are_empty(&scene->facts) ? 0 : block_intern_facts(block, &scene->facts);
}

static void head_put(struct block *block, const struct moment *moment, unsigned int state)
{
	number_put(block, (uint64_t)moment->thread << 3 | state << 1 | moment->kind);
	time_put(block, moment->until_ns);
}

static void stack_put(struct block *block, const struct moment *moment)
{
	uint64_t weight_us = MAX(moment->weight_ns / NS_PER_US, 1);
	bool is_sample = moment->state == SCHED_STATE_RUNNING;
	bool is_usual = is_sample && weight_us == block->state.sample_weight_us &&
			moment->samples == 1 && !moment->facts;

	head_put(block, moment, is_usual ? USUAL_SAMPLE : moment->state);
	number_put(block, moment->node);
	number_put(block, moment->title);
	if (is_usual)
		return;
	number_put(block, weight_us);
	number_put(block, moment->samples);
	number_put(block, moment->facts);
	if (is_sample) {
		block->state.sample_weight_us = weight_us;
		return;
	}
	number_put(block, moment->earlier_ns / NS_PER_MS << 1 | moment->older_than_daemon);
	number_put(block, (moment->unseen_ns + NS_PER_MS - 1) / NS_PER_MS);
}

static void span_put(struct block *block, const struct moment *moment)
{
	head_put(block, moment, 0);
	number_put(block, moment->span.running_ns);
	number_put(block, moment->span.runnable_ns);
	number_put(block, moment->span.blocked_ns);
	number_put(block, moment->span.sweeps);
	number_put(block, moment->span.lost);
}

void block_log(struct block *block, const struct moment *moment)
{
	if (block->log_bytes >= (size_t)(block->n_marks + 1) * MARK_BYTES)
		block->marks[block->n_marks++] =
			(struct mark){block->log_bytes, block->state, block->end_ns};
	if (moment->kind == MOMENT_STACK)
		stack_put(block, moment);
	else
		span_put(block, moment);
}

void block_add_stall(struct block *block, struct stall_note *note)
{
	block->arrays->stalls[block->n_stalls++] = note;
	block->stall_bytes += sizeof(void *) + stall_note_bytes(note->n_parts);
}

struct block_view block_view(struct block *block, uint64_t since_ns)
{
	const struct arrays *arrays = block->arrays;
	struct mark start = {0};

	for (uint32_t i = 0; i < block->n_marks && block->marks[i].end_ns < since_ns; i++)
		start = block->marks[i];
	return (struct block_view){
		.block = block_ref(block),
		.log = arrays->log + start.log_bytes,
		.log_bytes = block->log_bytes - start.log_bytes,
		.log_state = start.state,
		.nodes = arrays->nodes,
		.n_nodes = block->n_nodes,
		.sites = arrays->sites,
		.n_sites = block->n_sites,
		.threads = arrays->threads,
		.n_threads = block->n_threads,
		.titles = arrays->titles,
		.facts = arrays->facts,
		.stalls = arrays->stalls,
		.n_stalls = block->n_stalls,
	};
}

struct block_reader block_read(const struct block_view *view)
{
	return (struct block_reader){view->log, view->log + view->log_bytes, view->log_state};
}

static void stack_get(struct block_reader *reader, struct moment *moment, unsigned int state)
{
	bool is_usual = state == USUAL_SAMPLE;
	bool waits = !is_usual && state != SCHED_STATE_RUNNING;

	moment->state = waits ? state : SCHED_STATE_RUNNING;
	moment->node = number_get(reader);
	moment->title = number_get(reader);

	uint64_t weight_us = is_usual ? reader->state.sample_weight_us : number_get(reader);

	if (!waits)
		reader->state.sample_weight_us = weight_us;
	moment->weight_ns = weight_us * NS_PER_US;
	moment->samples = is_usual ? 1 : number_get(reader);
	moment->facts = is_usual ? 0 : number_get(reader);

	uint64_t earlier = waits ? number_get(reader) : 0;

	moment->earlier_ns = (earlier >> 1) * NS_PER_MS;
	moment->older_than_daemon = earlier & 1;
	moment->unseen_ns = waits ? number_get(reader) * NS_PER_MS : 0;
}

static void span_get(struct block_reader *reader, struct moment *moment)
{
	moment->state = SCHED_STATE_RUNNING;
	moment->span.until_ns = moment->until_ns;
	moment->span.running_ns = number_get(reader);
	moment->span.runnable_ns = number_get(reader);
	moment->span.blocked_ns = number_get(reader);
	moment->span.sweeps = number_get(reader);
	moment->span.lost = number_get(reader);
}

bool block_next(struct block_reader *reader, struct moment *moment)
{
	if (reader->at == reader->end)
		return false;

	uint64_t head = number_get(reader);

	moment->kind = head & 1;
	moment->thread = head >> 3;
	moment->until_ns = time_get(reader);
	if (moment->kind == MOMENT_STACK)
		stack_get(reader, moment, head >> 1 & 3);
	else
		span_get(reader, moment);
	return true;
}
