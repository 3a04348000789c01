#include "client/fleet/batch_names.h"

#include "client/fleet/row_binary.h"

/* About 25 MB. Forgetting only means that names are sent again. */
#define MAX_SENT_NAMES (1U << 20)

struct batch_names {
	struct batch *batch;
	const struct profile *profile;
	uint64_t source;
	struct sent_names *sent;
	uint64_t *frame_ids; /* 0 until needed */
	GArray *path;
	GString *content;
	GChecksum *checksum;
};

void sent_names_clear(struct sent_names *sent)
{
	g_clear_pointer(&sent->ids, g_hash_table_unref);
}

struct batch_names *batch_names_new(struct batch *batch, const struct profile *profile,
				    uint64_t source, uint32_t time, struct sent_names *sent)
{
	uint32_t n_frames;

	if (!sent->ids || sent->day != time / SCHEMA_DAY_S ||
	    g_hash_table_size(sent->ids) > MAX_SENT_NAMES) {
		sent_names_clear(sent);
		*sent = (struct sent_names){time / SCHEMA_DAY_S, g_hash_table_new(NULL, NULL)};
	}
	profile_frames(profile, &n_frames);

	struct batch_names names = {batch,
				    profile,
				    source,
				    sent,
				    g_new0(uint64_t, n_frames),
				    g_array_new(false, false, sizeof(uint64_t)),
				    g_string_new(NULL),
				    g_checksum_new(G_CHECKSUM_SHA256)};

	return g_memdup2(&names, sizeof(names));
}

void batch_names_free(struct batch_names *names)
{
	g_free(names->frame_ids);
	g_array_unref(names->path);
	g_string_free(names->content, true);
	g_checksum_free(names->checksum);
	g_free(names);
}

/* Makes a row of the content, unless it has been sent. Any user can name a function: so SHA-256. */
static uint64_t names_finish_row(struct batch_names *names, enum fleet_table table)
{
	GString *rows = names->batch->rows[table], *content = names->content;
	uint64_t digest[4];
	size_t size = sizeof(digest);

	g_checksum_reset(names->checksum);
	g_checksum_update(names->checksum, (const uint8_t *)content->str, (gssize)content->len);
	g_checksum_get_digest(names->checksum, (uint8_t *)digest, &size);

	uint64_t id = GUINT64_FROM_LE(digest[0]) ?: 1;

	if (g_hash_table_add(names->sent->ids, GSIZE_TO_POINTER(id))) {
		row_put_integer(rows, (uint64_t)names->sent->day * SCHEMA_DAY_S, 4);
		row_put_integer(rows, names->source, 8);
		row_put_integer(rows, id, 8);
		g_string_append_len(rows, content->str, (gssize)content->len);
	}
	g_string_truncate(content, 0);
	return id;
}

static uint64_t names_add_frame(struct batch_names *names, uint32_t index)
{
	if (names->frame_ids[index])
		return names->frame_ids[index];

	const struct profile *profile = names->profile;
	const struct profile_frame *frame = &profile_frames(profile, NULL)[index];
	const struct profile_function *function =
		&profile_functions(profile, NULL)[frame->function];
	const struct profile_module *module = &profile_modules(profile, NULL)[function->module];

	row_put_string(names->content, function->name);
	row_put_string(names->content, function->file);
	row_put_integer(names->content, function->kind, 1);
	row_put_integer(names->content, function->unnamed, 1);
	row_put_string(names->content, module->name);
	row_put_string(names->content, module->path);
	row_put_string(names->content, module->build_id);
	row_put_string(names->content, module->problem);
	row_put_integer(names->content, frame->inlined, 1);
	return names->frame_ids[index] = names_finish_row(names, FLEET_FRAMES);
}

uint64_t batch_names_add(struct batch_names *names, const char *comm, const char *thread,
			 const struct profile_entry *entry)
{
	const struct profile_stack *stacks = profile_stacks(names->profile, NULL);
	const struct profile_lock *lock = &profile_locks(names->profile, NULL)[entry->wait.lock];

	g_array_set_size(names->path, 0);
	for (uint32_t at = entry->stack; at != STACK_EMPTY; at = stacks[at].caller) {
		uint64_t id = names_add_frame(names, stacks[at].frame);

		g_array_append_val(names->path, id);
	}
	row_put_string(names->content, comm);
	row_put_string(names->content, thread);
	row_put_integer(names->content, entry->state, 1);
	row_put_integer(names->content, entry->truncation, 1);
	row_put_integer(names->content, entry->wait.flags, 4);
	row_put_integer(names->content, lock->kind, 1);
	row_put_string(names->content, lock->name);
	row_put_length(names->content, names->path->len);
	for (uint32_t i = names->path->len; i-- > 0;)
		row_put_integer(names->content, g_array_index(names->path, uint64_t, i), 8);
	return names_finish_row(names, FLEET_STACKS);
}
