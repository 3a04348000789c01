#include "daemon/capture/jit/listing.h"

#include "daemon/capture/clock.h"
#include "symbolizer/jit/jitdump.h"
#include "symbolizer/jit/perf_map.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_MAP_BYTES ((size_t)32 << 20)
#define WATCH_STEP_US 3000
#define REUSE_NS (20 * NS_PER_S)

/* A perf map has no clock, so its lines are dated by when it was seen to have which length. */
struct growth {
	uint64_t after_ns; /* until then the map was as at the growth before */
	uint64_t by_ns;
	uint64_t position;
};

struct jit_listing {
	const char *proc_root;
	/* Held from the start, for a map that is written as the process, or its container, ends. */
	int root_fd;
	int mounts_fd;
	enum code_runtime runtime;
	uint64_t read_ns;
	bool lagging;

	struct map_file perf_file;
	struct code_map *perf_code; /* its moments are positions */
	struct perf_map *perf_reader;
	GArray *growths;
	uint64_t expired_position;
	uint64_t edition_position;
	bool edition_is_new;
	uint32_t editions;

	struct map_file dump_file;
	struct code_map *dump_code;
	struct jitdump *dump_reader;
};

struct jit_listing *jit_listing_new(const char *proc_root)
{
	struct jit_listing listing = {
		.proc_root = proc_root,
		.root_fd = -1,
		.mounts_fd = -1,
		.perf_file.fd = -1,
		.dump_file.fd = -1,
		.growths = g_array_new(false, false, sizeof(struct growth)),
	};

	return g_memdup2(&listing, sizeof(listing));
}

void jit_listing_free(struct jit_listing *listing)
{
	if (!listing)
		return;
	if (listing->root_fd >= 0)
		close(listing->root_fd);
	if (listing->mounts_fd >= 0)
		close(listing->mounts_fd);
	map_file_close(&listing->perf_file);
	map_file_close(&listing->dump_file);
	perf_map_free(listing->perf_reader);
	jitdump_free(listing->dump_reader);
	code_map_free(listing->perf_code);
	code_map_free(listing->dump_code);
	g_array_unref(listing->growths);
	g_free(listing);
}

static bool listing_hold_root_of(struct jit_listing *listing, uint32_t tid)
{
	g_autofree char *root = g_strdup_printf("%s/%u/root", listing->proc_root, tid);
	g_autofree char *mounts = g_strdup_printf("%s/%u/ns/mnt", listing->proc_root, tid);
	int root_fd = open(root, O_PATH | O_CLOEXEC);

	if (root_fd < 0)
		return false;
	listing->root_fd = root_fd;
	listing->mounts_fd = open(mounts, O_RDONLY | O_CLOEXEC);
	return true;
}

static void listing_hold_root(struct jit_listing *listing, const struct map_writer *writer)
{
	const struct target *target = &writer->target;

	if (listing->root_fd >= 0)
		return;

	uint32_t tid = writer->ended_ns ? 0 : target_find_live_thread(listing->proc_root, target);
	bool held = tid && listing_hold_root_of(listing, tid);

	for (int i = 0; !held && i < TARGET_MAX_RELATIVES && target->relatives[i]; i++)
		held = listing_hold_root_of(listing, target->relatives[i]);
}

static void listing_feed_perf_map(void *data, const void *bytes, size_t size)
{
	struct jit_listing *listing = data;

	perf_map_feed(listing->perf_reader, PERF_MAP_BY_POSITION, bytes, size);
}

static void listing_feed_jitdump(void *data, const void *bytes, size_t size)
{
	jitdump_feed(((struct jit_listing *)data)->dump_reader, bytes, size);
}

static void listing_begin_edition(struct jit_listing *listing)
{
	if (!listing->perf_reader) {
		listing->perf_code = code_map_new(&(struct code_map_options){MAX_MAP_BYTES});
		listing->perf_reader = perf_map_new(listing->perf_code);
	}
	/* An empty line gives the end of the old code a position, even if no new line follows. */
	listing->edition_position = perf_map_position(listing->perf_reader) + 1;
	perf_map_restart(listing->perf_reader, listing->edition_position);
	listing_feed_perf_map(listing, "\n", 1);
	listing->edition_is_new = true;
}

static uint64_t listing_last_position(const struct jit_listing *listing)
{
	const GArray *growths = listing->growths;

	return growths->len ? g_array_index(growths, struct growth, growths->len - 1).position
			    : listing->expired_position;
}

static bool listing_read_perf_map(struct jit_listing *listing, struct jit_update *update)
{
	struct map_file *file = &listing->perf_file;
	bool was_refused = file->refusal;

	if (file->fd < 0)
		return true;
	if (map_file_examine(file, &update->writer) || (was_refused && !file->refusal))
		listing_begin_edition(listing);

	uint64_t examined_ns = clock_now_ns();

	if (!map_file_read(file, &update->allowance, listing_feed_perf_map, listing))
		return false;

	struct growth growth = {listing->read_ns,
				CLAMP(file->written_ns, listing->read_ns, examined_ns),
				perf_map_position(listing->perf_reader)};

	if (growth.position != listing_last_position(listing))
		g_array_append_val(listing->growths, growth);
	listing->editions += listing->edition_is_new;
	listing->edition_is_new = false;
	return true;
}

static bool listing_read_jitdump(struct jit_listing *listing, struct jit_update *update)
{
	struct map_file *file = &listing->dump_file;

	if (file->fd < 0)
		return true;
	if (map_file_examine(file, &update->writer) || !listing->dump_reader) {
		jitdump_free(listing->dump_reader);
		code_map_free(listing->dump_code);
		listing->dump_code = code_map_new(&(struct code_map_options){MAX_MAP_BYTES});
		listing->dump_reader = jitdump_new(listing->dump_code);
	}

	bool is_whole = jitdump_failure(listing->dump_reader) ||
			map_file_read(file, &update->allowance, listing_feed_jitdump, listing);
	uint64_t last_ns = jitdump_counts(listing->dump_reader)->last_moment;

	if (jitdump_failure(listing->dump_reader))
		file->refusal = jitdump_failure(listing->dump_reader);
	else if (last_ns && (last_ns < update->writer.begun_ns || last_ns > clock_now_ns()))
		file->refusal = "its timestamps are not from the host's monotonic clock";
	return is_whole || file->refusal;
}

static void listing_read(struct jit_listing *listing, struct jit_update *update)
{
	uint64_t begun_ns = clock_now_ns();

	listing->lagging = !listing_read_perf_map(listing, update);
	listing->lagging |= !listing_read_jitdump(listing, update);
	if (!listing->lagging)
		listing->read_ns = begun_ns;
}

void jit_listing_update(struct jit_listing *listing, struct jit_update *update)
{
	uint64_t until_ns = clock_now_ns() + update->watch_ns;

	listing->runtime = update->runtime;
	listing_hold_root(listing, &update->writer);
	if (map_file_find_perf_map(&listing->perf_file, &update->writer, listing->root_fd))
		listing_begin_edition(listing);
	if (update->jitdump.path && listing->dump_file.fd < 0)
		map_file_find_jitdump(&listing->dump_file, &update->writer, listing->proc_root,
				      &update->jitdump);
	listing_read(listing, update);
	while (!listing->lagging && clock_now_ns() < until_ns) {
		g_usleep(WATCH_STEP_US);
		listing_read(listing, update);
	}
}

static bool map_file_is_in_use(const struct map_file *file)
{
	return file->fd >= 0 && !file->refusal;
}

static void listing_describe_problem(const struct jit_listing *listing, char *text, size_t size)
{
	const char *problem = "it is code made at run time, and the process has no perf map";

	if (listing->lagging)
		problem = "the process's perf map or jitdump was still being read";
	else if (map_file_is_in_use(&listing->perf_file))
		problem = "it is not in the process's perf map";
	else if (map_file_is_in_use(&listing->dump_file))
		problem = "it is not in the process's jitdump yet, which the runtime buffers";
	else if (listing->dump_file.refusal || listing->perf_file.refusal)
		problem = NULL;
	if (problem)
		g_strlcpy(text, problem, size);
	else if (listing->perf_file.refusal)
		g_snprintf(text, size, "its perf map was refused: %s", listing->perf_file.refusal);
	else
		g_snprintf(text, size, "its jitdump was refused: %s", listing->dump_file.refusal);
}

struct jit_state jit_listing_state(const struct jit_listing *listing)
{
	struct jit_state state = {
		.read_ns = listing->read_ns,
		.lagging = listing->lagging,
		.has_names = map_file_is_in_use(&listing->perf_file) ||
			     map_file_is_in_use(&listing->dump_file),
		.editions = listing->editions,
	};

	if (listing->perf_code)
		state.bytes += code_map_counts(listing->perf_code)->bytes;
	if (listing->dump_code) {
		state.bytes += code_map_counts(listing->dump_code)->bytes;
		state.dumped_ns = jitdump_counts(listing->dump_reader)->last_moment;
	}
	listing_describe_problem(listing, state.problem, sizeof(state.problem));
	return state;
}

static struct jit_match listing_find_between(const struct jit_listing *listing, uint64_t addr,
					     uint64_t since, uint64_t until)
{
	struct jit_match match = {.runtime = listing->runtime};

	if (map_file_is_in_use(&listing->perf_file))
		match.code = code_map_find_sole(listing->perf_code, since, until, addr,
						&match.contested);
	return match;
}

static struct jit_match listing_find_mapped(const struct jit_listing *listing, uint64_t addr,
					    uint64_t time_ns)
{
	uint64_t least = listing->expired_position, most = least;

	for (size_t i = listing->growths->len; i-- > 0;) {
		const struct growth *growth = &g_array_index(listing->growths, struct growth, i);

		if (growth->after_ns < time_ns)
			most = MAX(most, growth->position);
		if (growth->by_ns <= time_ns) {
			least = growth->position;
			break;
		}
	}
	return listing_find_between(listing, addr, least, MAX(least, most));
}

struct jit_match jit_listing_find_undated(const struct jit_listing *listing, uint64_t addr)
{
	return listing_find_between(listing, addr, listing->edition_position, CODE_MAP_NOW);
}

struct jit_match jit_listing_find_dumped(const struct jit_listing *listing, uint64_t addr,
					 uint64_t time_ns)
{
	struct jit_match match = {.runtime = listing->runtime};
	bool is_reused = false;
	uint64_t offset = 0;

	if (!map_file_is_in_use(&listing->dump_file))
		return match;
	match.provisional = jitdump_counts(listing->dump_reader)->last_moment < time_ns;
	/* Where code has lately been replaced, an unwritten record is too likely to do so again. */
	if (match.provisional)
		code_map_find_sole(listing->dump_code, sub_or_zero(time_ns, REUSE_NS), time_ns,
				   addr, &is_reused);
	if (!is_reused)
		match.code = code_map_find(listing->dump_code, time_ns, addr, &offset);
	match.line = match.code ? code_line_at(match.code, offset) : 0;
	return match;
}

struct jit_match jit_listing_find(const struct jit_listing *listing, uint64_t addr,
				  uint64_t time_ns)
{
	struct jit_match dumped = jit_listing_find_dumped(listing, addr, time_ns);

	if (dumped.code && !dumped.provisional)
		return dumped;

	/* Runtimes write a perf map line by line, so it knows what the jitdump does not yet. */
	struct jit_match mapped = listing_find_mapped(listing, addr, time_ns);

	if (!mapped.code && !mapped.contested)
		return dumped;
	if (!mapped.code || !dumped.code || strcmp(mapped.code->name, dumped.code->name) != 0) {
		mapped.provisional = dumped.provisional && mapped.contested;
		return mapped;
	}
	dumped.provisional = false;
	return dumped;
}

void jit_listing_expire_mapped(struct jit_listing *listing, uint64_t time_ns)
{
	GArray *growths = listing->growths;
	size_t n_old = 0;

	while (n_old < growths->len && g_array_index(growths, struct growth, n_old).by_ns < time_ns)
		listing->expired_position = g_array_index(growths, struct growth, n_old++).position;
	if (n_old) {
		g_array_remove_range(growths, 0, n_old);
		code_map_expire(listing->perf_code, listing->expired_position);
	}
}

void jit_listing_expire_dumped(struct jit_listing *listing, uint64_t time_ns)
{
	if (listing->dump_code)
		code_map_expire(listing->dump_code, time_ns);
}
