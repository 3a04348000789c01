/*
 * Where the user is and what they see: a stack of pages, each a level below the last. It knows no
 * terminal and no socket. When it needs another report, its serial changes.
 */
#pragma once

#include "client/top/table.h"

struct top_page {
	struct top_question subject; /* the level, and who; the rest is the model's */
	char *title;
	char *function; /* whose callers are listed */
	enum top_order order;
	GString *filter;

	json_t *report;	 /* NULL until there is one */
	uint32_t states; /* that @report was asked with */
	bool answered;
	bool gone; /* the subject has left the window, and @report is its last */
	GPtrArray *rows;
	GPtrArray *shown; /* those that pass the filter, in order */
	char *selected;	  /* the key of the row at @cursor */
	bool follows; /* that row; until the user acts on the page, the cursor stays at the top */
	int cursor;
	int first_row; /* on the screen */
};

struct top_model {
	GPtrArray *pages;
	uint64_t serial;
	const char *origin; /* a file's name, "private daemon", or NULL */
	bool is_live;
	bool is_narrowed; /* by a criterion that a living process can cease to meet */
	uint64_t last_ns;
	int64_t until_unix_ns; /* 0 while the window slides */
	uint32_t states;

	char *problem;	  /* why the latest question has no answer */
	char *notice;	  /* until the next key */
	int64_t waited_s; /* for the answer to a slow question */
	int page_rows;	  /* that the screen has room for */
	int help_line;	  /* the first on the screen */
	bool shows_help;
	bool edits_filter;
	bool quits;
};

void top_model_init(struct top_model *model, const struct selection *selection, bool is_live);
void top_model_clear(struct top_model *model);

struct top_page *top_model_page(const struct top_model *model);

/* NULL on an empty page. */
const struct top_row *top_model_row(const struct top_model *model);

static inline bool top_model_slides(const struct top_model *model)
{
	return model->is_live && !model->until_unix_ns;
}

struct top_question top_model_question(const struct top_model *model);

/* The answer to that question; NULL if nothing matched it. */
void top_model_accept(struct top_model *model, json_t *report);

/* The question could not be answered. */
void top_model_fail(struct top_model *model, const char *problem);

/* Fits the scrolling to a screen with room for @n_rows. */
void top_model_set_height(struct top_model *model, int n_rows);

void top_model_move(struct top_model *model, int rows);
void top_model_enter(struct top_model *model);
void top_model_leave(struct top_model *model);
void top_model_next_order(struct top_model *model);
void top_model_next_state(struct top_model *model);
void top_model_toggle_pause(struct top_model *model);
void top_model_step_window(struct top_model *model, bool longer);

/* To be called after a change to the page's filter. */
void top_model_filter(struct top_model *model);
