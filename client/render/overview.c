#include "client/render/overview.h"

#include "client/render/elide.h"
#include "client/render/limits.h"
#include "client/render/period.h"
#include "client/render/text.h"

#include <stdlib.h>
#include <string.h>

#define SCREEN_LINES 23 /* and one for the prompt */
#define SCREEN_WIDTH 80
#define LABEL_COLUMN 8
#define MIN_SERVICES 3
#define MIN_TEXT_BYTES 120 /* of a finding that is cut short */
#define TEXT_STEP_BYTES 10
#define MAX_FINDINGS 16
#define MAX_NAME_WIDTH 26
#define CPU_WIDTH 6
#define RUNNABLE_WIDTH 8
#define COUNT_WIDTH 5

/* How much of an overview is shown. */
struct screen {
	const json_t *overview;
	json_t *findings; /* those that there is room for */
	const json_t *services;
	size_t n_services;
	size_t text_bytes[MAX_FINDINGS];
};

static void print_header(const struct screen *screen, struct canvas *canvas)
{
	const json_t *totals = json_object_get(screen->overview, "totals");
	g_autofree char *processes =
		text_format_count(get_integer(totals, "n_processes"), "process", "processes");
	bool is_partial = get_flag(json_object_get(screen->overview, "quality"), "kernel_hidden");
	g_autofree char *load =
		g_strdup_printf("%.1f%% of a CPU in %s%s", get_number(totals, "cpu_percent"),
				processes, is_partial ? " of yours; sudo profctl shows all" : "");

	period_print(canvas, json_object_get(screen->overview, "window"), LABEL_COLUMN);
	limits_print_exclusions(canvas, screen->overview, LABEL_COLUMN);
	canvas_labelled(canvas, "Load", LABEL_COLUMN, STYLE_PLAIN, load);
}

/* The whole words of @text within @bytes. */
static char *cut_short(const char *text, size_t bytes)
{
	const char *space = bytes < strlen(text) ? memrchr(text, ' ', bytes) : NULL;

	return space ? g_strdup_printf("%.*s ...", (int)(space - text), text) : g_strdup(text);
}

static void print_findings(const struct screen *screen, struct canvas *canvas)
{
	size_t n_found = json_array_size(json_object_get(screen->overview, "findings"));
	size_t n_shown = json_array_size(screen->findings);
	json_int_t n_omitted =
		get_integer(screen->overview, "findings_omitted") + (json_int_t)(n_found - n_shown);

	canvas_put(canvas, STYLE_STRONG, n_found ? "Findings" : "No findings.");
	if (n_omitted) {
		canvas_printf(canvas, STYLE_WARM, " (%lld more not shown) See: ", n_omitted);
		canvas_put(canvas, STYLE_PLAIN, get_string(screen->overview, "next_command"));
	}
	canvas_end_line(canvas);
	for (size_t i = 0; i < n_shown; i++) {
		const json_t *finding = json_array_get(screen->findings, i);
		g_autofree char *text =
			cut_short(get_string(finding, "text"), screen->text_bytes[i]);

		canvas_put(canvas, text_severity_style(finding), get_string(finding, "kind"));
		canvas_skip(canvas, CANVAS_GAP);

		size_t column = canvas->column;

		canvas_paragraph(canvas, STYLE_PLAIN, text);
		text_print_next(canvas, get_string(finding, "next_command"), column);
	}
}

static char *format_name(const json_t *service)
{
	const char *name = get_string(service, "name"), *kind = get_string(service, "kind");

	if (g_str_equal(kind, "container"))
		return g_strdup_printf("container %.*s", SHORT_CONTAINER_ID, name);
	if (g_str_equal(kind, "comm") && get_integer(service, "pid"))
		return g_strdup_printf("%s (%lld)", name, get_integer(service, "pid"));
	return g_strdup(name);
}

static void put_usage(const struct screen *screen, struct canvas *canvas, double running_ns,
		      double runnable_ns)
{
	double covered_ns =
		MAX(get_number(json_object_get(screen->overview, "window"), "covered_ns"), 1);
	double percent = 100 * running_ns / covered_ns;

	canvas_cell(canvas, text_heat(percent), CPU_WIDTH, "%.1f", percent);
	canvas_cell(canvas, STYLE_PLAIN, RUNNABLE_WIDTH, "%.1f", 100 * runnable_ns / covered_ns);
}

static void print_service(const struct screen *screen, struct canvas *canvas, const json_t *service,
			  size_t name_width)
{
	const json_t *place = json_array_get(json_object_get(service, "running_in"), 0);
	g_autofree char *name = format_name(service);

	put_usage(screen, canvas, get_number(service, "running_ns"),
		  get_number(service, "runnable_ns"));
	canvas_cell(canvas, STYLE_PLAIN, COUNT_WIDTH, "%lld", get_integer(service, "n_processes"));

	size_t column = canvas->column;

	canvas_put_cut(canvas, STYLE_STRONG, name, name_width);
	canvas_move_to(canvas, column + name_width + CANVAS_GAP);
	if (place) {
		g_autofree char *function = text_format_place(place, true);

		canvas_printf(canvas, STYLE_PLAIN, "%3.0f%% ", get_number(place, "percent"));
		canvas_put_name(canvas, STYLE_RUNNING, function, canvas_room(canvas, 0));
	}
	canvas_end_line(canvas);
}

static void print_other_services(const struct screen *screen, struct canvas *canvas)
{
	const json_t *omitted = json_object_get(screen->overview, "omitted");
	json_int_t count = get_integer(omitted, "n_services");
	double running_ns = get_number(omitted, "running_ns");
	double runnable_ns = get_number(omitted, "runnable_ns");

	for (size_t i = screen->n_services; i < json_array_size(screen->services); i++, count++) {
		running_ns += get_number(json_array_get(screen->services, i), "running_ns");
		runnable_ns += get_number(json_array_get(screen->services, i), "runnable_ns");
	}
	if (!count)
		return;
	put_usage(screen, canvas, running_ns, runnable_ns);
	canvas_skip(canvas, COUNT_WIDTH + CANVAS_GAP);
	canvas_printf(canvas, STYLE_FAINT, "%lld more", count);
	canvas_end_line(canvas);
}

static void print_services(const struct screen *screen, struct canvas *canvas)
{
	size_t name_width = strlen("Service");

	if (!screen->n_services)
		return;
	for (size_t i = 0; i < screen->n_services; i++) {
		g_autofree char *name = format_name(json_array_get(screen->services, i));

		name_width = CLAMP(canvas_measure(name), name_width, MAX_NAME_WIDTH);
	}
	canvas_cell(canvas, STYLE_FAINT, CPU_WIDTH, "%% CPU");
	canvas_cell(canvas, STYLE_FAINT, RUNNABLE_WIDTH, "Runnable");
	canvas_cell(canvas, STYLE_FAINT, COUNT_WIDTH, "Procs");
	canvas_printf(canvas, STYLE_FAINT, "%-*sMostly in", (int)name_width + CANVAS_GAP,
		      "Service");
	canvas_end_line(canvas);
	for (size_t i = 0; i < screen->n_services; i++)
		print_service(screen, canvas, json_array_get(screen->services, i), name_width);
	print_other_services(screen, canvas);
	text_print_next(canvas, get_string(json_array_get(screen->services, 0), "next_command"), 0);
}

static void screen_print(const struct screen *screen, struct canvas *canvas)
{
	print_header(screen, canvas);
	canvas_end_line(canvas);
	print_findings(screen, canvas);
	canvas_end_line(canvas);
	print_services(screen, canvas);
	canvas_paragraph(canvas, STYLE_FAINT,
			 get_flag(screen->overview, "private_daemon")
				 ? "To see the past: sudo systemctl start profd. For the commands: "
				   "profctl --help"
				 : "profctl --help lists the commands.");
}

/* A line that is too long, such as a command, counts as the terminal will wrap it. */
static bool screen_fits(const struct screen *screen, struct canvas canvas)
{
	char *text = NULL;
	size_t size, n_lines = 0;

	canvas.colour = false;
	canvas.out = open_memstream(&text, &size);
	if (!canvas.out)
		return true;
	screen_print(screen, &canvas);
	fclose(canvas.out);
	for (char *line = text, *end; line && (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		n_lines += (MAX(text_width(line), 1) - 1) / canvas.width + 1;
	}
	free(text);
	return n_lines <= SCREEN_LINES;
}

/* The last that repeats a kind, or else the last. */
static size_t choose_dispensable(const json_t *findings)
{
	for (size_t i = json_array_size(findings) - 1; i > 0; i--) {
		if (g_str_equal(get_string(json_array_get(findings, i), "kind"),
				get_string(json_array_get(findings, i - 1), "kind")))
			return i;
	}
	return json_array_size(findings) - 1;
}

/* Findings come first, by severity; services get the lines that are left. */
static void screen_fit(struct screen *screen, const struct canvas *canvas)
{
	screen->n_services = MIN(json_array_size(screen->services), MIN_SERVICES);
	for (size_t i = 0; i < MAX_FINDINGS; i++)
		screen->text_bytes[i] = MIN_TEXT_BYTES;
	while (json_array_size(screen->findings) > MAX_FINDINGS ||
	       (json_array_size(screen->findings) > 1 && !screen_fits(screen, *canvas)))
		json_array_remove(screen->findings, choose_dispensable(screen->findings));
	for (size_t i = 0; i < json_array_size(screen->findings); i++) {
		size_t *bytes = &screen->text_bytes[i];
		size_t whole = strlen(get_string(json_array_get(screen->findings, i), "text"));

		*bytes = MIN(whole, SCREEN_LINES * canvas->width);
		while (*bytes > MIN_TEXT_BYTES && !screen_fits(screen, *canvas))
			*bytes = MAX(*bytes - TEXT_STEP_BYTES, MIN_TEXT_BYTES);
	}
	screen->n_services = json_array_size(screen->services);
	while (screen->n_services > MIN_SERVICES && !screen_fits(screen, *canvas))
		screen->n_services--;
}

void render_overview_text(const json_t *overview, const struct render_options *options, FILE *out)
{
	struct canvas canvas = text_make_canvas(options, out);
	json_auto_t *findings = json_copy(json_object_get(overview, "findings"));
	struct screen screen = {overview, findings, json_object_get(overview, "services")};

	if (!options->width)
		canvas.width = SCREEN_WIDTH;
	screen_fit(&screen, &canvas);
	screen_print(&screen, &canvas);
}
