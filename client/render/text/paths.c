/*
 * Hot Call Paths. A deep path is kept readable in three ways: a cycle of frames is printed once,
 * frames shared with an earlier path refer to it, and what is still too long loses its middle.
 */
#include "client/render/text.h"

#define MAX_CYCLE_LENGTH 24
#define MIN_FRAMES_FOLDED 4
#define PATHS_REMEMBERED 20
#define HEAD_LINES 24
#define TAIL_LINES 6

/* A line of a path: one frame, or a remark that stands for several. */
struct step {
	size_t position; /* of the frame */
	char *remark;
	size_t n_frames;
};

struct paths {
	const struct page *page;
	const json_t *rows;
	GHashTable *functions; /* index -> its row of the Function Indexes */
	size_t name_column;
};

static json_int_t index_at(const json_t *indexes, size_t position)
{
	return json_integer_value(json_array_get(indexes, position));
}

/* How many outer frames @path shares with the earlier one, *@earlier, that has most in common. */
static size_t find_shared_tail(const json_t *rows, size_t path, size_t *earlier)
{
	const json_t *ours = json_object_get(json_array_get(rows, path), "indexes");
	size_t n_ours = json_array_size(ours), longest = 0;

	for (size_t other = path - MIN(path, PATHS_REMEMBERED); other < path; other++) {
		const json_t *theirs = json_object_get(json_array_get(rows, other), "indexes");
		size_t n_theirs = json_array_size(theirs), shared = 0;

		while (shared < MIN(n_ours, n_theirs) &&
		       index_at(ours, n_ours - 1 - shared) ==
			       index_at(theirs, n_theirs - 1 - shared))
			shared++;
		if (shared > longest) {
			longest = shared;
			*earlier = other;
		}
	}
	return longest;
}

/* The length of the cycle at @start that hides most frames, and how often it *@repeats. Else 0. */
static size_t find_cycle(const json_t *indexes, size_t start, size_t end, size_t *repeats)
{
	size_t best_length = 0, most_hidden = MIN_FRAMES_FOLDED - 1;

	for (size_t length = 1; length <= MAX_CYCLE_LENGTH; length++) {
		size_t at = start + length;

		while (at < end && index_at(indexes, at) == index_at(indexes, at - length))
			at++;

		size_t count = (at - start) / length - 1;

		if (count * length > most_hidden) {
			most_hidden = count * length;
			best_length = length;
			*repeats = count;
		}
	}
	return best_length;
}

static void step_clear(void *step)
{
	g_free(((struct step *)step)->remark);
}

/* Adds steps until at most @n_shared frames are left, unless too few are. Returns how many are. */
static size_t fold_cycles(GArray *steps, const json_t *indexes, size_t n_shared)
{
	size_t at = 0, end = json_array_size(indexes);

	while (at < end && (end - at > n_shared || end - at < MIN_FRAMES_FOLDED)) {
		size_t repeats = 0, length = find_cycle(indexes, at, end, &repeats);

		for (size_t i = 0; i < MAX(length, 1); i++)
			g_array_append_vals(steps, &(struct step){at++, NULL, 1}, 1);
		if (!length)
			continue;

		g_autofree char *times = text_format_count(repeats, "more time", "more times");
		struct step step = {
			.remark = length == 1 ? g_strdup_printf("... the frame above, %s", times)
					      : g_strdup_printf("... the %zu frames above, %s",
								length, times),
			.n_frames = length * repeats,
		};

		g_array_append_val(steps, step);
		at += step.n_frames;
	}
	return end - at;
}

static void drop_middle(GArray *steps)
{
	if (steps->len < HEAD_LINES + TAIL_LINES + MIN_FRAMES_FOLDED)
		return;

	guint n_dropped = steps->len - HEAD_LINES - TAIL_LINES;
	struct step step = {0};

	/* A cycle's remark means nothing without the frames above it. */
	for (guint i = HEAD_LINES + n_dropped; i < steps->len; i++) {
		if (g_array_index(steps, struct step, i).remark)
			n_dropped = i + 1 - HEAD_LINES;
	}
	for (guint i = 0; i < n_dropped; i++)
		step.n_frames += g_array_index(steps, struct step, HEAD_LINES + i).n_frames;
	step.remark = g_strdup_printf("... %zu frames, which --format json lists", step.n_frames);
	g_array_remove_range(steps, HEAD_LINES, n_dropped);
	g_array_insert_val(steps, HEAD_LINES, step);
}

static GArray *plan_path(const json_t *rows, size_t path)
{
	const json_t *indexes = json_object_get(json_array_get(rows, path), "indexes");
	size_t earlier = 0, shared = find_shared_tail(rows, path, &earlier);
	GArray *steps = g_array_new(false, false, sizeof(struct step));

	g_array_set_clear_func(steps, step_clear);

	/* The frame where the paths join is shown, so that it can be found in the earlier one. */
	size_t hidden = fold_cycles(steps, indexes, MAX(shared, 1) - 1);

	drop_middle(steps);
	if (hidden) {
		struct step step = {.remark = g_strdup_printf("... %zu more frames, as in path %zu",
							      hidden, earlier + 1)};

		g_array_append_val(steps, step);
	}
	return steps;
}

static bool is_inlined(const json_t *row, size_t position)
{
	const json_t *positions = json_object_get(row, "inlined");

	for (size_t i = 0; i < json_array_size(positions); i++) {
		if (index_at(positions, i) == (json_int_t)position)
			return true;
	}
	return false;
}

static void put_frame(const struct paths *paths, const json_t *row, size_t position)
{
	json_int_t index = index_at(json_object_get(row, "indexes"), position);
	g_autofree char *remark =
		text_format_remark(position == 0 ? row : NULL, is_inlined(row, position), true);

	text_put_function(paths->page, g_hash_table_lookup(paths->functions, (void *)index), remark,
			  canvas_room(paths->page->canvas, 0));
}

static void print_path(const struct paths *paths, size_t path)
{
	struct canvas *canvas = paths->page->canvas;
	const json_t *row = json_array_get(paths->rows, path);
	g_autoptr(GArray) steps = plan_path(paths->rows, path);

	canvas_cell(canvas, STYLE_FAINT, 4, "%zu", path + 1);
	text_put_shares(paths->page, row);
	for (guint i = 0; i < steps->len; i++) {
		const struct step *step = &g_array_index(steps, struct step, i);

		canvas_move_to(canvas, paths->name_column);
		if (step->remark)
			canvas_put(canvas, STYLE_FAINT, step->remark);
		else
			put_frame(paths, row, step->position);
		canvas_end_line(canvas);
	}
}

void text_print_paths(const struct page *page, const json_t *thread, const json_t *rows)
{
	g_autoptr(GHashTable) functions = thread_functions(thread);

	canvas_cell(page->canvas, STYLE_FAINT, 4, "Path");
	text_put_share_headings(page);

	struct paths paths = {page, rows, functions, page->canvas->column};

	canvas_put(page->canvas, STYLE_FAINT, "Frames, leaf first");
	canvas_end_line(page->canvas);
	for (size_t i = 0; i < json_array_size(rows); i++) {
		if (i > 0)
			canvas_end_line(page->canvas);
		print_path(&paths, i);
	}
}
