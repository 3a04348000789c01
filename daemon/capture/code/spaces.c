#include "daemon/capture/code/spaces.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/code/opening.h"
#include "daemon/capture/code/proc_maps.h"
#include "daemon/capture/kernel/feed.h"

#define SAME_FILE_NS NS_PER_MS
#define RELIST_MIN_NS NS_PER_S
#define MAX_DOUBLINGS 6
#define START_UP_NS NS_PER_S
#define REVIEW_NS (5 * NS_PER_S)

struct spaces {
	struct errands errands;
	struct modules *modules;
	GHashTable *by_pid;
	GArray *fresh;	      /* struct fresh_file */
	GHashTable *replaced; /* PIDs that have a new image, to the length of @fresh at the time */
	GPtrArray *listings;
	GHashTable *loaders; /* PIDs that load libraries as they run, and so may unload them */
	uint64_t reviewed_ns;
};

struct fresh_file {
	struct mapped_file *file;
	uint32_t pid;
};

struct listing {
	struct errand errand;
	struct spaces *spaces;
	struct address_space *space; /* the process's last, once it has exited */
	bool overtaken;		     /* the PID has another image by now */
	bool is_review;		     /* it looks only for what has been unmapped */
	uint64_t started_ns;
	GArray *mappings;
	struct file_clue program;
};

static void fresh_file_clear(void *fresh)
{
	mapped_file_unref(((struct fresh_file *)fresh)->file);
}

struct spaces *spaces_new(const struct code_context *context, struct modules *modules)
{
	struct spaces spaces = {
		.modules = modules,
		.by_pid = g_hash_table_new_full(NULL, NULL, NULL, address_space_unref),
		.fresh = g_array_new(false, false, sizeof(struct fresh_file)),
		.replaced = g_hash_table_new(NULL, NULL),
		.listings = g_ptr_array_new(),
		.loaders = g_hash_table_new(NULL, NULL),
	};

	errands_init(&spaces.errands, context);
	g_array_set_clear_func(spaces.fresh, fresh_file_clear);
	return g_memdup2(&spaces, sizeof(spaces));
}

void spaces_free(struct spaces *spaces)
{
	if (!spaces)
		return;
	g_hash_table_unref(spaces->by_pid);
	errands_clear(&spaces->errands);
	g_array_unref(spaces->fresh);
	g_hash_table_unref(spaces->replaced);
	g_ptr_array_unref(spaces->listings);
	g_hash_table_unref(spaces->loaders);
	g_free(spaces);
}

static struct address_space *spaces_find(struct spaces *spaces, uint32_t pid)
{
	return g_hash_table_lookup(spaces->by_pid, GUINT_TO_POINTER(pid));
}

/* Takes @space, which may be NULL. */
static void spaces_replace(struct spaces *spaces, uint32_t pid, struct address_space *space)
{
	for (size_t i = 0; i < spaces->listings->len; i++) {
		struct listing *listing = spaces->listings->pdata[i];

		listing->overtaken |= listing->errand.target.pid == pid;
	}
	g_hash_table_insert(spaces->replaced, GUINT_TO_POINTER(pid),
			    GUINT_TO_POINTER(spaces->fresh->len));
	if (space)
		g_hash_table_insert(spaces->by_pid, GUINT_TO_POINTER(pid), space);
	else
		g_hash_table_remove(spaces->by_pid, GUINT_TO_POINTER(pid));
}

struct address_space *spaces_get(struct spaces *spaces, uint32_t pid)
{
	struct address_space *space = spaces_find(spaces, pid);

	if (!space) {
		space = address_space_new(false);
		g_hash_table_insert(spaces->by_pid, GUINT_TO_POINTER(pid), space);
	}
	return space;
}

/* For a @space that was had in return for the reference to @pid's last one. */
static void spaces_trade(struct spaces *spaces, uint32_t pid, struct address_space *space)
{
	g_hash_table_steal(spaces->by_pid, GUINT_TO_POINTER(pid));
	g_hash_table_insert(spaces->by_pid, GUINT_TO_POINTER(pid), space);
}

/* A program that maps one file many times over costs one opening. */
static struct mapped_file *spaces_file_for(struct spaces *spaces,
					   const struct mapping_notice *notice)
{
	struct file_clue clue = {(char *)notice->path, notice->device,	 notice->inode,
				 notice->start_addr,   notice->end_addr, notice->time_ns};

	if (spaces->fresh->len) {
		struct fresh_file *last =
			&g_array_index(spaces->fresh, struct fresh_file, spaces->fresh->len - 1);

		if (last->pid == notice->pid && last->file->clue.inode == clue.inode &&
		    last->file->clue.device == clue.device &&
		    clue.mapped_ns - last->file->clue.mapped_ns < SAME_FILE_NS &&
		    (clue.start_addr >= last->file->clue.end_addr ||
		     clue.end_addr <= last->file->clue.start_addr))
			return mapped_file_ref(last->file);
	}

	struct fresh_file fresh = {mapped_file_new(&clue), notice->pid};

	if (fresh.file->backing == BACKING_FILE) {
		g_array_append_val(spaces->fresh, fresh);
		mapped_file_ref(fresh.file);
	}
	return fresh.file;
}

void spaces_map(struct spaces *spaces, const struct mapping_notice *notice)
{
	struct mapping mapping = {notice->start_addr, notice->end_addr, notice->file_offset,
				  spaces_file_for(spaces, notice)};
	struct address_space *space = spaces_get(spaces, notice->pid);
	struct image *image = space->image;

	/* exec() maps the program before its interpreter. */
	if (image->complete && !image->listed && !image->program &&
	    mapping.file->backing == BACKING_FILE)
		image->program = mapped_file_ref(mapping.file);
	if (mapping.file->backing == BACKING_FILE &&
	    (!image->program || notice->time_ns > image->program->clue.mapped_ns + START_UP_NS))
		g_hash_table_add(spaces->loaders, GUINT_TO_POINTER(notice->pid));
	spaces_trade(spaces, notice->pid, address_space_map(space, &mapping));
	mapped_file_unref(mapping.file);
}

void spaces_fork(struct spaces *spaces, uint32_t parent_pid, uint32_t child_pid)
{
	bool parent_is_ours = (int32_t)parent_pid > 0;

	spaces_replace(spaces, child_pid,
		       parent_is_ours ? address_space_ref(spaces_get(spaces, parent_pid)) : NULL);
}

void spaces_exec(struct spaces *spaces, uint32_t pid)
{
	spaces_replace(spaces, pid, address_space_new(true));
}

void spaces_exit(struct spaces *spaces, uint32_t pid)
{
	struct address_space *space = spaces_find(spaces, pid);

	for (size_t i = 0; space && i < spaces->listings->len; i++) {
		struct listing *listing = spaces->listings->pdata[i];

		if (listing->errand.target.pid == pid && listing->space->image == space->image) {
			address_space_unref(listing->space);
			listing->space = address_space_ref(space);
		}
	}
	g_hash_table_remove(spaces->by_pid, GUINT_TO_POINTER(pid));
}

void spaces_forget_all(struct spaces *spaces)
{
	for (size_t i = 0; i < spaces->listings->len; i++)
		((struct listing *)spaces->listings->pdata[i])->overtaken = true;
	g_hash_table_remove_all(spaces->by_pid);
}

const char *spaces_program_path(struct spaces *spaces, uint32_t pid)
{
	struct address_space *space = spaces_find(spaces, pid);

	return space && space->image->program ? space->image->program->clue.path : NULL;
}

bool spaces_settle_file(struct spaces *spaces, struct mapped_file *file,
			const struct target *target)
{
	return opening_settle(&spaces->errands, spaces->modules, file, target, true);
}

void spaces_open_new_files(struct spaces *spaces, target_describer describe, void *data)
{
	for (size_t i = 0; i < spaces->fresh->len; i++) {
		const struct fresh_file *fresh =
			&g_array_index(spaces->fresh, struct fresh_file, i);
		/* A later program under the same PID may have rights that the mapper had not. */
		bool is_outdated = i < GPOINTER_TO_UINT(g_hash_table_lookup(
					       spaces->replaced, GUINT_TO_POINTER(fresh->pid)));
		struct target target;

		if (fresh->file->refs > 1 && !is_outdated && describe(data, fresh->pid, &target))
			opening_settle(&spaces->errands, spaces->modules, fresh->file, &target,
				       false);
	}
	g_hash_table_remove_all(spaces->replaced);
	g_array_set_size(spaces->fresh, 0);
}

static void listing_run(struct job *job)
{
	struct listing *listing = (struct listing *)job;
	const char *proc_root = listing->errand.errands->context->proc_root;
	uint32_t tid = target_find_live_thread(proc_root, &listing->errand.target);

	if (!tid)
		return;
	listing->program = proc_maps_read_program(proc_root, tid);
	listing->mappings = proc_maps_read(proc_root, tid);
}

static bool listing_succeeded(const struct listing *listing)
{
	return !listing->overtaken && listing->mappings && listing->mappings->len;
}

static void listing_review(struct listing *listing, struct address_space *present)
{
	struct spaces *spaces = listing->spaces;
	uint32_t pid = listing->errand.target.pid;
	bool look_again = false;

	if (!listing_succeeded(listing) || !present || present->image != listing->space->image)
		return;
	spaces_trade(spaces, pid,
		     address_space_drop_unmapped(present, listing->mappings, listing->started_ns,
						 &look_again));
	if (look_again)
		g_hash_table_add(spaces->loaders, GUINT_TO_POINTER(pid));
}

static void listing_adopt(struct listing *listing, struct address_space *present)
{
	struct image *image = listing->space->image;

	image->listing = false;
	if (listing_succeeded(listing)) {
		address_space_set_listed(present && present->image == image ? present
									    : listing->space,
					 listing->mappings);
		if (!image->program && listing->program.path)
			image->program = mapped_file_new(&listing->program);
	}
	/* One failure may just be a process that exited, with its parent still there to ask. */
	if (image->complete || image->listings > 0)
		image->list_again_ns =
			clock_now_ns() + (RELIST_MIN_NS << MIN(image->listings, MAX_DOUBLINGS));
	image->listings++;
}

static void listing_finish(struct job *job)
{
	struct listing *listing = (struct listing *)job;
	struct spaces *spaces = listing->spaces;
	struct address_space *present = spaces_find(spaces, listing->errand.target.pid);

	if (listing->is_review)
		listing_review(listing, present);
	else
		listing_adopt(listing, present);
	g_ptr_array_remove_fast(spaces->listings, listing);
	g_clear_pointer(&listing->mappings, g_array_unref);
	g_free(listing->program.path);
	address_space_unref(listing->space);
	errand_free(&listing->errand);
}

static bool listing_start(struct spaces *spaces, struct address_space *space,
			  const struct target *target, bool is_review)
{
	if (!errands_have_room(&spaces->errands, target->uid))
		return false;

	struct listing *listing = g_new0(struct listing, 1);

	listing->errand = (struct errand){{listing_run, listing_finish}, &spaces->errands, *target};
	listing->spaces = spaces;
	listing->space = address_space_ref(space);
	listing->is_review = is_review;
	listing->started_ns = clock_now_ns();
	g_ptr_array_add(spaces->listings, listing);
	errand_start(&listing->errand);
	return true;
}

static bool spaces_is_listing(const struct spaces *spaces, uint32_t pid)
{
	for (size_t i = 0; i < spaces->listings->len; i++)
		if (((struct listing *)spaces->listings->pdata[i])->errand.target.pid == pid)
			return true;
	return false;
}

void spaces_review_loaders(struct spaces *spaces, uint64_t now_ns, target_describer describe,
			   void *data)
{
	GHashTableIter iter;
	void *key;

	if (now_ns < spaces->reviewed_ns + REVIEW_NS)
		return;
	spaces->reviewed_ns = now_ns;
	g_hash_table_iter_init(&iter, spaces->loaders);
	while (g_hash_table_iter_next(&iter, &key, NULL)) {
		uint32_t pid = GPOINTER_TO_UINT(key);
		struct address_space *space = spaces_find(spaces, pid);
		struct target target;

		if (spaces_is_listing(spaces, pid))
			continue;
		g_hash_table_iter_remove(&iter);
		if (space && describe(data, pid, &target))
			listing_start(spaces, space, &target, true);
	}
}

bool spaces_start_listing(struct spaces *spaces, struct address_space *space,
			  const struct target *target)
{
	struct image *image = space->image;

	if (image->listing)
		return true;
	if (clock_now_ns() < image->list_again_ns)
		return false;

	/* A fork that has exited, or run another program, is represented by its parent. */
	struct target through = *target;
	struct address_space *present = spaces_find(spaces, through.pid);

	if (!present || present->image != image) {
		through.pid = through.tid = target->relatives[0];
		present = spaces_find(spaces, through.pid);
	}
	if (!present || present->image != image)
		return false;
	image->listing = listing_start(spaces, present, &through, false);
	return image->listing;
}
