/* A snapshot as text: each group of threads, what it waits for, and its stack. */
#include "client/render/text.h"

#define INDENT 4
#define MAX_MEMBERS_NAMED 8
#define MAX_MEMBER_WIDTH 72
#define HEAD_FRAMES 32
#define TAIL_FRAMES 6
#define MAX_SOURCE_WIDTH 28

/* The first few threads of a group. */
struct members {
	struct report_row rows[MAX_MEMBERS_NAMED];
	size_t n_rows;
};

static struct members *list_members(const json_t *snapshot, size_t n_groups)
{
	struct members *groups = g_new0(struct members, n_groups);
	const json_t *process, *thread;
	size_t i, j;

	json_array_foreach(json_object_get(snapshot, "processes"), i, process) {
		json_array_foreach(json_object_get(process, "threads"), j, thread) {
			size_t group = get_integer(thread, "group");

			if (group < n_groups && groups[group].n_rows < MAX_MEMBERS_NAMED)
				groups[group].rows[groups[group].n_rows++] =
					(struct report_row){process, thread};
		}
	}
	return groups;
}

/* Among several processes, a main thread goes by its title. */
static char *format_name(const struct page *page, const struct report_row *row)
{
	const char *name = get_string(row->thread, "name"),
		   *title = get_string(row->process, "cmdline");
	json_int_t pid = get_integer(row->process, "pid");

	if (get_integer(page->totals, "n_processes") == 1)
		return g_strdup(name);
	if (get_integer(row->thread, "tid") == pid)
		return g_strdup(*title ? title : name);
	return g_strdup_printf("%s, of PID %lld", name, pid);
}

/* Neighbours of one name share it: "11, 12, 13 (worker)". */
static void print_members(const struct page *page, const struct members *members,
			  json_int_t n_threads)
{
	struct canvas *canvas = page->canvas;
	json_int_t n_others = n_threads - (json_int_t)members->n_rows;

	canvas_move_to(canvas, CANVAS_GAP);
	for (size_t i = 0; i < members->n_rows; i++) {
		bool last = i + 1 == members->n_rows;
		g_autofree char *name = format_name(page, &members->rows[i]);
		g_autofree char *next = last ? NULL : format_name(page, &members->rows[i + 1]);
		size_t width =
			g_strcmp0(name, next) ? MIN(canvas_measure(name), MAX_MEMBER_WIDTH) : 0;
		size_t reserved =
			strlen("4194304 (),") + (last && n_others ? strlen(" and 99999 more") : 0);

		if (i > 0 && canvas_room(canvas, reserved) <= width) {
			canvas_end_line(canvas);
			canvas_move_to(canvas, CANVAS_GAP + strlen("TID "));
		}
		canvas_printf(canvas, STYLE_PLAIN, "%s%lld", i ? "" : "TID ",
			      get_integer(members->rows[i].thread, "tid"));
		if (width) {
			canvas_put(canvas, STYLE_PLAIN, " (");
			canvas_put_cut(canvas, STYLE_STRONG, name,
				       MIN(width, canvas_room(canvas, 2)));
			canvas_put(canvas, STYLE_PLAIN, ")");
		}
		canvas_put(canvas, STYLE_PLAIN, last ? "" : ",");
		canvas_skip(canvas, 1);
	}
	if (n_others > 0)
		canvas_printf(canvas, STYLE_PLAIN, "and %lld more", n_others);
	canvas_end_line(canvas);
}

static void print_frame(const struct page *page, const json_t *frame, const json_t *wait)
{
	struct canvas *canvas = page->canvas;
	g_autofree char *remark = text_format_remark(wait, get_flag(frame, "inlined"), true);
	g_autofree char *source = g_strdup_printf("%s:%lld", basename(get_string(frame, "file")),
						  get_integer(frame, "line"));
	size_t width =
		get_integer(frame, "line") ? MIN(canvas_measure(source), MAX_SOURCE_WIDTH) : 0;

	canvas_move_to(canvas, INDENT);
	text_put_function(page, frame, remark, canvas_room(canvas, width ? width + CANVAS_GAP : 0));
	canvas_skip(canvas, CANVAS_GAP);
	if (width)
		canvas_put_name(canvas, STYLE_FAINT, source, width);
	canvas_end_line(canvas);
}

static void print_stack(const struct page *page, const json_t *group)
{
	const json_t *stack = json_object_get(group, "stack");
	size_t depth = json_array_size(stack);

	for (size_t i = 0; i < depth; i++) {
		if (i == HEAD_FRAMES && depth > HEAD_FRAMES + 2 * TAIL_FRAMES) {
			i = depth - TAIL_FRAMES;
			canvas_move_to(page->canvas, INDENT);
			canvas_printf(page->canvas, STYLE_FAINT,
				      "... %zu frames, which --format json lists", i - HEAD_FRAMES);
			canvas_end_line(page->canvas);
		}
		print_frame(page, json_array_get(stack, i), i == 0 ? group : NULL);
	}
}

static void print_group(const struct page *page, const json_t *group, const struct members *members)
{
	json_int_t n_threads = get_integer(group, "n_threads");
	const char *holds = get_string(group, "holds");
	g_autofree char *count = text_format_count(n_threads, "thread", "threads");
	g_autofree char *doing = json_object_get(group, "basis") ? text_format_recalled(group)
								 : text_format_present(group);
	g_autofree char *heading =
		g_strconcat(count, " ", doing, *holds ? "; holds " : "", holds, NULL);
	bool held_up = get_flag(group, "stuck") || get_flag(group, "stopped") ||
		       get_flag(group, "stalled");

	canvas_end_line(page->canvas);
	canvas_paragraph(page->canvas,
			 held_up  ? STYLE_HOT
			 : *holds ? STYLE_WARM
				  : STYLE_STRONG,
			 heading);
	print_members(page, members, n_threads);
	print_stack(page, json_object_get(group, "commonest") ?: group);
}

void render_stacks_text(const json_t *snapshot, const struct render_options *options, FILE *out)
{
	const json_t *groups = json_object_get(snapshot, "groups");
	g_autofree struct members *members = list_members(snapshot, json_array_size(groups));
	struct canvas canvas = text_make_canvas(options, out);
	struct page page = {&canvas, snapshot, json_object_get(snapshot, "totals")};

	text_print_snapshot_header(&page);
	text_print_findings(&page, false);
	for (size_t i = 0; i < json_array_size(groups); i++)
		print_group(&page, json_array_get(groups, i), &members[i]);
}
