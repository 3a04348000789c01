/* The columns of each level, and which of them a narrow screen keeps. */
#include "client/render/text.h"
#include "client/top/draw.h"
#include "client/top/pen.h"

#include <curses.h>

#define GAP 2
#define MIN_NAME_WIDTH 14
#define MIN_WHERE_WIDTH 12
#define MAX_COLUMNS 6

static const struct {
	const char *heading;
	enum ink ink;
} figures[N_FIGURES] = {
	[FIGURE_ID] = {"PID"},
	[FIGURE_USAGE] = {"% CPU", INK_STRONG},
	[FIGURE_SHARE] = {"% Share", INK_STRONG},
	[FIGURE_SELF] = {"% Self", INK_STRONG},
	[FIGURE_TOTAL] = {"% Total"},
	[FIGURE_TIME] = {"Time"},
	[FIGURE_RUNNING] = {"Running", INK_RUNNING},
	[FIGURE_RUNNABLE] = {"Runnable", INK_RUNNABLE},
	[FIGURE_BLOCKED] = {"Blocked", INK_BLOCKED},
	[FIGURE_SAMPLES] = {"Samples"},
};

static const struct level_columns {
	const char *name_heading;
	const char *where_heading;
	enum top_figure figures[MAX_COLUMNS]; /* up to FIGURE_SAMPLES */
} levels[] = {
	[LEVEL_PROCESSES] = {"Command",
			     "Mostly in",
			     {FIGURE_ID, FIGURE_USAGE, FIGURE_RUNNING, FIGURE_RUNNABLE,
			      FIGURE_BLOCKED, FIGURE_SAMPLES}},
	[LEVEL_THREADS] = {"Thread",
			   "Mostly in",
			   {FIGURE_ID, FIGURE_USAGE, FIGURE_RUNNING, FIGURE_RUNNABLE,
			    FIGURE_BLOCKED, FIGURE_SAMPLES}},
	[LEVEL_FUNCTIONS] = {"Function",
			     "Module",
			     {FIGURE_SELF, FIGURE_TOTAL, FIGURE_RUNNING, FIGURE_RUNNABLE,
			      FIGURE_BLOCKED, FIGURE_SAMPLES}},
	[LEVEL_CALLERS] = {"Caller",
			   "Module",
			   {FIGURE_SHARE, FIGURE_TIME, FIGURE_SELF, FIGURE_TOTAL, FIGURE_SAMPLES}},
};

struct layout {
	struct column {
		enum top_figure figure;
		const char *heading;
		int width;
	} columns[MAX_COLUMNS];
	int n_columns;
	int name_width;
};

static bool is_time(enum top_figure figure)
{
	return figure >= FIGURE_TIME && figure <= FIGURE_BLOCKED;
}

static char *format_figure(enum top_figure figure, double value)
{
	if (is_time(figure))
		return text_format_seconds(&(struct page){.decimals = 2}, value);
	if (figure == FIGURE_ID && !value)
		return g_strdup("");
	return g_strdup_printf(figure == FIGURE_ID || figure == FIGURE_SAMPLES ? "%.0f" : "%.1f",
			       value);
}

/* Its width is 0 if the report has nothing to put in it. */
static struct column plan_column(const struct top_page *page, enum top_figure figure)
{
	bool counts_only = get_flag(json_object_get(page->report, "quality"), "counts_only");
	const json_t *totals = json_object_get(page->report, "totals");
	struct column column = {figure, figures[figure].heading};
	double most = 0;

	for (guint i = 0; i < page->rows->len; i++)
		most = MAX(most, ((struct top_row *)page->rows->pdata[i])->figures[figure]);
	if (figure == FIGURE_ID && page->subject.level == LEVEL_THREADS)
		column.heading = "TID";
	if (figure == FIGURE_USAGE && totals && !json_object_get(totals, "cpu_percent"))
		column.heading = "% Total";
	if ((is_time(figure) && counts_only) || (figure == FIGURE_ID && !most) ||
	    (figure == FIGURE_SAMPLES && !counts_only && page->subject.level < LEVEL_FUNCTIONS))
		return column;

	g_autofree char *widest = format_figure(figure, most);

	column.width = (int)MAX(strlen(column.heading), strlen(widest));
	return column;
}

static struct layout lay_out(const struct top_page *page)
{
	const struct level_columns *level = &levels[page->subject.level];
	struct layout layout = {0};
	int room = COLS - 1, widest = MIN_NAME_WIDTH;

	for (int i = 0; i == 0 || level->figures[i - 1] != FIGURE_SAMPLES; i++) {
		struct column column = plan_column(page, level->figures[i]);

		if (!column.width)
			continue;
		if (room - column.width - GAP < MIN_NAME_WIDTH)
			break;
		room -= column.width + GAP;
		layout.columns[layout.n_columns++] = column;
	}

	/* Names of tasks share the room with what they wait for; a module needs less. */
	int most = page->subject.level < LEVEL_FUNCTIONS ? room * 2 / 5 : room * 3 / 5;

	for (guint i = 0; i < page->rows->len && widest < most; i++) {
		int width = pen_measure(((struct top_row *)page->rows->pdata[i])->name);

		widest = MAX(widest, width);
	}
	layout.name_width = MAX(MIN(widest, most), MIN_NAME_WIDTH);
	if (room - layout.name_width - GAP < MIN_WHERE_WIDTH)
		layout.name_width = room;
	return layout;
}

static void draw_headings(const struct top_page *page, const struct layout *layout, int line)
{
	const struct level_columns *level = &levels[page->subject.level];
	struct pen pen = {line, 1};

	for (int i = 0; i < layout->n_columns; i++) {
		pen_printf(&pen, INK_STRONG, "%*s", layout->columns[i].width,
			   layout->columns[i].heading);
		pen.column += GAP;
	}

	int where_column = pen.column + layout->name_width + GAP;

	pen_printf(&pen, INK_STRONG, "%s", level->name_heading);
	pen.column = where_column;
	pen_printf(&pen, INK_STRONG, "%s", level->where_heading);
}

static void draw_row(const struct top_page *page, const struct layout *layout, int index, int line)
{
	const struct top_row *row = page->shown->pdata[index];
	struct pen pen = pen_start(line, index == page->cursor);
	enum ink ink = row->alarming ? INK_ALARM : row->exited ? INK_FAINT : INK_PLAIN;

	/* The marks serve where there are no colours. */
	pen_printf(&pen, ink, "%s", index == page->cursor ? ">" : row->alarming ? "!" : " ");
	for (int i = 0; i < layout->n_columns; i++) {
		const struct column *column = &layout->columns[i];
		double value = row->figures[column->figure];
		g_autofree char *text = format_figure(column->figure, value);

		pen_printf(&pen, value ? figures[column->figure].ink : INK_FAINT, "%*s",
			   column->width, text);
		pen.column += GAP;
	}

	int where_column = pen.column + layout->name_width + GAP;

	if (page->subject.level >= LEVEL_FUNCTIONS)
		pen_put_name(&pen, ink, row->name, layout->name_width);
	else
		pen_put_cut(&pen, row->is_sum ? INK_STRONG : ink, row->name, layout->name_width);
	pen.column = where_column;
	pen_printf(&pen, ink, "%s", row->where);
}

void top_draw_table(const struct top_model *model, int line, bool with_headings)
{
	const struct top_page *page = top_model_page(model);
	struct layout layout = lay_out(page);
	int end = MIN(page->first_row + model->page_rows, (int)page->shown->len);

	if (with_headings)
		draw_headings(page, &layout, line++);
	for (int i = page->first_row; i < end; i++)
		draw_row(page, &layout, i, line++);
}
