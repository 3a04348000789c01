/* The text report. Each section is a printer in text/, and a row of the table in text.c. */
#pragma once

#include "client/render/canvas.h"
#include "client/render/document.h"
#include "client/render/render.h"
#include "client/render/source_cache.h"

render_function render_text;
render_function render_stacks_text;

struct canvas text_make_canvas(const struct render_options *options, FILE *out);

struct page {
	struct canvas *canvas;
	const json_t *report;
	const json_t *totals;
	const json_t *options;
	struct source_cache *sources;
	bool has_times; /* a file may hold only counts, or only times */
	bool has_samples;
	int decimals; /* of seconds: one unit throughout, so that sizes show at a glance */
	size_t time_width;
	size_t samples_width;
};

void text_print_header(const struct page *page);
void text_print_snapshot_header(const struct page *page);
void text_print_moment(const struct page *page, size_t column);
void text_print_findings(const struct page *page, bool even_if_none);
void text_print_recent(const struct page *page);
void text_print_timeline(const struct page *page);
void text_print_stalls(const struct page *page);
void text_print_stall_count(const struct page *page, size_t column);

/* A mark under each bucket of @line that has a stall, and @legend where it fits. Ends the line. */
void text_print_stall_marks(struct canvas *canvas, const json_t *line, const char *legend);
void text_print_threads(const struct page *page, const GArray *rows);

/* What the reader should know before trusting the summary, and what to do about it. */
void text_print_children_note(const struct page *page);
void text_print_unnamed_notes(const struct page *page);

/* For one of a report's "unnamed_modules": what would name it, or ""; whether a finding says so. */
char *text_format_naming_remedy(const json_t *module);
bool text_finding_explains(const json_t *report, const json_t *module);

/* Prints the @rows of one section of @thread, between its title and its footer. */
typedef void section_printer(const struct page *page, const json_t *thread, const json_t *rows);

section_printer text_print_modules;
section_printer text_print_functions;
section_printer text_print_details;
section_printer text_print_locks;
section_printer text_print_paths;
section_printer text_print_graph;
section_printer text_print_index;
section_printer text_print_top_down;
section_printer text_print_bottom_up;
section_printer text_print_flat;
section_printer text_print_entries;
section_printer text_print_top;

/* Parts that the sections share. */

enum runnable_time {
	RUNNABLE_APART, /* in a column of its own */
	RUNNABLE_AS_BLOCKED,
};

/* Samples and times. Spinning and waiting have columns only if the report has such time. */
size_t text_times_width(const struct page *page, enum runnable_time runnable);
void text_put_time_headings(const struct page *page, enum runnable_time runnable);
void text_put_times(const struct page *page, const json_t *row, enum runnable_time runnable);

/* The three percentages of a path or a function: run+block, run and block. */
void text_put_share_headings(const struct page *page);
void text_put_shares(const struct page *page, const json_t *row);

enum measure {
	MEASURE_SELF,
	MEASURE_TOTAL,
};

/* Two columns: a percentage, and the time or else the samples. */
void text_put_measure_headings(const struct page *page, enum measure measure);
void text_put_measure(const struct page *page, const json_t *row, enum measure measure);

/* "1.25s", or "-" for none. */
char *text_format_seconds(const struct page *page, double ns);

/* "1 thread", "1,200 threads". */
char *text_format_count(json_int_t count, const char *one, const char *many);

enum style text_heat(double percent);
enum style text_severity_style(const json_t *finding);

/* A line with the @command to run next, at @column if it fits there. */
void text_print_next(struct canvas *canvas, const char *command, size_t column);

/* "module::function [index]" and @remark, which may be NULL, within @width columns. */
void text_put_function(const struct page *page, const json_t *function, const char *remark,
		       size_t width);

/* "(inlined; in read, pipe_read)", or NULL. @row has the wait, and may be NULL. */
char *text_format_remark(const json_t *row, bool inlined, bool with_wait_site);

/* "leaf <- caller <- ...", wrapped at the column where it starts. Ends the line. */
void text_print_chain(const struct page *page, const json_t *frames, size_t max_lines);

/* "read from main, on pipe:[12]". Only the @first of a list names its system call too. */
char *text_format_place(const json_t *place, bool first);

/* "mutex@queue, held by 12 (worker)"; "" for no lock. */
char *text_format_lock(const json_t *lock);

/* "waiting for at least 3 s on mutex@queue, holder unknown". */
char *text_format_present(const json_t *present);

/* The same for a group of a snapshot of the past, with how that is known. */
char *text_format_recalled(const json_t *group);

/* "2026-12-24 03:12:00.250 CET", or "03:12:00.250". NULL if @key holds no time. */
char *text_format_instant(const json_t *object, const char *key, bool with_day);
