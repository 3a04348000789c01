#include "client/top/model.h"

#include "client/render/period.h"
#include "daemon/profile/duration.h"

#define DEFAULT_LAST_NS (5 * NS_PER_S)
#define MAX_PAGES 1024 /* callers can be followed round a recursion for ever */

static void page_free(void *data)
{
	struct top_page *page = data;

	g_free(page->title);
	g_free(page->function);
	g_free(page->selected);
	g_string_free(page->filter, true);
	g_ptr_array_unref(page->shown);
	g_ptr_array_unref(page->rows);
	json_decref(page->report);
	g_free(page);
}

/* Takes @title. */
static struct top_page *push_page(struct top_model *model, struct top_question subject, char *title)
{
	struct top_page *page = g_new0(struct top_page, 1);

	page->subject = subject;
	page->title = title;
	page->filter = g_string_new(NULL);
	page->rows = g_ptr_array_new();
	page->shown = g_ptr_array_new();
	g_ptr_array_add(model->pages, page);
	model->serial++;
	return page;
}

void top_model_init(struct top_model *model, const struct selection *selection, bool is_live)
{
	*model = (struct top_model){
		.pages = g_ptr_array_new_with_free_func(page_free),
		.is_live = is_live,
		.is_narrowed = selection->focus || selection->comm || selection->cmdline ||
			       selection->thread || selection->unit || selection->cgroup,
		.last_ns = selection->last_ns
				   ?: (is_live ? DEFAULT_LAST_NS : SELECTION_DEFAULT_LAST_NS),
		.states = selection->states,
	};
	if (!is_live)
		model->until_unix_ns = selection->until_unix_ns ?: g_get_real_time() * 1000;
	if (selection->since_unix_ns)
		model->last_ns = MAX(model->until_unix_ns - selection->since_unix_ns, 1);
	push_page(model, (struct top_question){LEVEL_PROCESSES}, g_strdup("Processes"));
	if (selection->pid && !selection->children)
		push_page(model, (struct top_question){LEVEL_THREADS, selection->pid},
			  g_strdup_printf("%u", selection->pid));
}

void top_model_clear(struct top_model *model)
{
	g_ptr_array_unref(model->pages);
	g_free(model->problem);
	g_free(model->notice);
}

struct top_page *top_model_page(const struct top_model *model)
{
	return model->pages->pdata[model->pages->len - 1];
}

const struct top_row *top_model_row(const struct top_model *model)
{
	const struct top_page *page = top_model_page(model);

	return page->shown->len ? page->shown->pdata[page->cursor] : NULL;
}

struct top_question top_model_question(const struct top_model *model)
{
	static const enum report_sort sorts[N_ORDERS] = {
		[ORDER_RUNNING] = SORT_RUNNING,
		[ORDER_RUNNABLE] = SORT_RUNNABLE,
		[ORDER_BLOCKED] = SORT_BLOCKED,
	};
	const struct top_page *page = top_model_page(model);
	struct top_question question = page->subject;

	question.sort = sorts[page->order];
	question.states = model->states;
	question.last_ns = model->last_ns;
	question.until_unix_ns = model->until_unix_ns;
	return question;
}

/* Takes @text. */
static void set_text(char **field, char *text)
{
	g_free(*field);
	*field = text;
}

static void page_select(struct top_page *page, int64_t index)
{
	page->cursor = (int)MAX(MIN(index, (int64_t)page->shown->len - 1), 0);
	if (page->shown->len) {
		const struct top_row *row = page->shown->pdata[page->cursor];

		set_text(&page->selected, g_strdup(row->key));
	}
}

static bool row_matches(const struct top_row *row, const char *folded_filter)
{
	double id = row->figures[FIGURE_ID];
	g_autofree char *text = id ? g_strdup_printf("%.0f %s %s", id, row->name, row->where)
				   : g_strjoin(" ", row->name, row->where, NULL);
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_autofree char *folded = g_utf8_casefold(valid, -1);

	return strstr(folded, folded_filter) != NULL;
}

/* Sorts and filters. Returns whether the selected row is still there. */
static bool page_arrange(struct top_page *page)
{
	g_autofree char *filter = g_utf8_casefold(page->filter->str, -1);
	int found = -1;

	top_table_sort(page->rows, page->subject.level, page->order);
	g_ptr_array_set_size(page->shown, 0);
	for (guint i = 0; i < page->rows->len; i++) {
		struct top_row *row = page->rows->pdata[i];

		if (*filter && !row_matches(row, filter))
			continue;
		if (found < 0 && g_strcmp0(row->key, page->selected) == 0)
			found = (int)page->shown->len;
		g_ptr_array_add(page->shown, row);
	}
	if (!page->follows)
		found = 0;
	page_select(page, found >= 0 ? found : page->cursor);
	return found >= 0;
}

static bool page_load(struct top_page *page, json_t *report, uint32_t states)
{
	json_incref(report);
	json_decref(page->report);
	g_ptr_array_unref(page->rows);
	page->report = report;
	page->states = states;
	page->answered = true;
	page->rows = top_table_new(report, &page->subject, page->function);
	return page_arrange(page);
}

static char *format_title(uint32_t id, const char *name)
{
	if (!*name)
		name = "[no name]";
	return id ? g_strdup_printf("%u %s", id, name) : g_strdup(name);
}

/* Given that nothing matched: whatever lives has time in some state. */
static bool subject_has_exited(const struct top_model *model)
{
	const struct top_page *page = top_model_page(model);
	const json_t *process = json_object_get(json_object_get(page->report, "totals"), "process");

	if (!model->is_live || model->states || (!page->subject.pid && !page->subject.tid))
		return false;
	return !model->is_narrowed || get_flag(process, "exited");
}

void top_model_accept(struct top_model *model, json_t *report)
{
	struct top_page *page = top_model_page(model);
	const struct top_row *row = top_model_row(model);
	const json_t *process = json_object_get(json_object_get(report, "totals"), "process");
	g_autofree char *exited =
		row && row->exited ? format_title((uint32_t)row->figures[FIGURE_ID], row->name)
				   : NULL;

	set_text(&model->problem, NULL);
	page->gone = !report && subject_has_exited(model);
	if (page->gone && page->report && page->states == model->states)
		return;
	if (page->subject.level == LEVEL_THREADS && process)
		set_text(&page->title,
			 format_title(page->subject.pid, get_string(process, "comm")));
	if (!page_load(page, report, model->states) && exited && top_model_slides(model))
		set_text(&model->notice,
			 g_strdup_printf("Exited, and no longer listed: %s", exited));
}

void top_model_fail(struct top_model *model, const char *problem)
{
	struct top_page *page = top_model_page(model);

	set_text(&model->problem, g_strdup(problem));
	if (page->states != model->states)
		page_load(page, NULL, model->states);
}

void top_model_set_height(struct top_model *model, int n_rows)
{
	struct top_page *page = top_model_page(model);

	model->page_rows = MAX(n_rows, 1);

	int first = MIN(page->first_row, (int)page->shown->len - model->page_rows);

	page->first_row = MAX(CLAMP(first, page->cursor - model->page_rows + 1, page->cursor), 0);
}

void top_model_move(struct top_model *model, int rows)
{
	struct top_page *page = top_model_page(model);

	page->follows |= rows != 0;
	page_select(page, (int64_t)page->cursor + rows);
}

void top_model_filter(struct top_model *model)
{
	struct top_page *page = top_model_page(model);

	if (!page_arrange(page))
		page_select(page, 0);
}

static void enter_callers(struct top_model *model, const struct top_row *row)
{
	const struct top_page *from = top_model_page(model);
	struct top_page *page = push_page(model, from->subject, g_strdup(row->name));

	page->subject.level = LEVEL_CALLERS;
	page->function = g_strdup(row->key);
	page->gone = from->gone;
	page_load(page, from->report, from->states);
	/* A period that stands still would give the same report again. */
	if (!model->is_live && from->states == model->states)
		model->serial--;
}

void top_model_enter(struct top_model *model)
{
	const struct top_row *row = top_model_row(model);
	struct top_question subject = top_model_page(model)->subject;

	if (!row || row->is_root || model->pages->len >= MAX_PAGES)
		return;

	uint32_t id = (uint32_t)row->figures[FIGURE_ID];

	top_model_page(model)->follows = true;
	if (subject.level == LEVEL_PROCESSES) {
		subject.level = LEVEL_THREADS;
		subject.pid = id;
		subject.comm = g_intern_string(get_string(row->process, "comm"));
		push_page(model, subject, format_title(id, subject.comm));
	} else if (subject.level == LEVEL_THREADS) {
		subject.level = LEVEL_FUNCTIONS;
		subject.tid = id;
		subject.thread =
			row->is_sum ? NULL : g_intern_string(get_string(row->item, "name"));
		push_page(model, subject,
			  id ? g_strdup_printf("thread %u %s", id, row->name)
			     : g_strdup(row->name));
	} else {
		enter_callers(model, row);
	}
}

void top_model_leave(struct top_model *model)
{
	if (model->pages->len == 1)
		return;
	g_ptr_array_set_size(model->pages, (int)model->pages->len - 1);
	model->serial++;
}

void top_model_next_order(struct top_model *model)
{
	struct top_page *page = top_model_page(model);

	page->order = (page->order + 1) % N_ORDERS;
	if (page->subject.level == LEVEL_CALLERS)
		page->order = page->order == ORDER_RUNNING ? ORDER_NAME : ORDER_BUSY;
	else if (page->subject.level < LEVEL_FUNCTIONS && page->order == ORDER_SELF)
		page->order = ORDER_NAME;
	page->follows = false;
	page_arrange(page);
	/* The order decides which processes a long list leaves out. */
	model->serial += page->subject.level == LEVEL_PROCESSES;
}

void top_model_next_state(struct top_model *model)
{
	static const uint32_t cycle[] = {0, 1U << STATE_RUNNING, 1U << STATE_RUNNABLE,
					 1U << STATE_BLOCKED};
	uint32_t next = 0;

	for (size_t i = 0; i + 1 < G_N_ELEMENTS(cycle); i++) {
		if (cycle[i] == model->states)
			next = cycle[i + 1];
	}
	model->states = next;
	model->serial++;
}

static bool require_live(struct top_model *model)
{
	if (!model->is_live)
		set_text(&model->notice, g_strdup("This period is fixed; only a live one moves."));
	return model->is_live;
}

/* A pause pins the window on screen, so that every level shows the same moment. */
void top_model_toggle_pause(struct top_model *model)
{
	const json_t *window = json_object_get(top_model_page(model)->report, "window");
	g_autoptr(GDateTime) until = get_local_time(window, "until");

	if (!require_live(model))
		return;
	if (model->until_unix_ns)
		model->until_unix_ns = 0;
	else if (until)
		model->until_unix_ns = g_date_time_to_unix(until) * (int64_t)NS_PER_S +
				       g_date_time_get_microsecond(until) * INT64_C(1000);
	else
		model->until_unix_ns = g_get_real_time() * 1000;
	/* What is on screen stays: only the present knows how long a thread has been stuck. */
	model->serial += !model->until_unix_ns;
}

void top_model_step_window(struct top_model *model, bool longer)
{
	static const uint64_t steps_s[] = {1, 2, 5, 10, 30, 60, 300, 900};
	size_t count = G_N_ELEMENTS(steps_s);

	if (!require_live(model))
		return;
	for (size_t i = 0; i < count; i++) {
		uint64_t step_ns = steps_s[longer ? i : count - 1 - i] * NS_PER_S;

		if (longer ? step_ns > model->last_ns : step_ns < model->last_ns) {
			model->last_ns = step_ns;
			model->serial++;
			return;
		}
	}
}
