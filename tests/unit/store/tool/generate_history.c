/*
 * generate-history DIRECTORY DAYS: fills a store with the past of a 64-core host that is never
 * idle.
 *
 * It has 32 services, PIDs 1000, 1100 and so on, which run 8 programs. Each has 8 busy threads and
 * 56 idle ones. A program has 30,000 stacks over 15,000 addresses, drawn by Zipf's law.
 *
 * Every window of the last hour is drawn afresh. Drawing and folding all the older ones would take
 * hours, so each coarser tier cycles through a few.
 */
#include "daemon/profile/merge.h"
#include "daemon/store/fold.h"
#include "daemon/store/store.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define N_CPUS 64
#define HZ 99
#define N_PROGRAMS 8
#define N_SERVICES 32
#define BUSY_THREADS 8
#define ALL_THREADS 64
#define N_FUNCTIONS 3000
#define N_ADDRESSES 15000
#define N_STACKS 30000
#define TRUNK_FRAMES 10
#define N_VARIANTS 6

#define MINUTE_NS (60 * STORE_SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

struct host {
	GRand *random;
	struct profile *code;
	uint32_t stacks[N_PROGRAMS][N_STACKS];
	struct store *store;
	int64_t first_unix_ns;
	int64_t elapsed_ns;
};

static uint32_t draw_zipf(struct host *host, uint32_t count)
{
	return (uint32_t)pow(count + 1, g_rand_double(host->random)) - 1;
}

static uint32_t draw_frame(struct host *host, uint32_t module)
{
	uint32_t address = g_rand_int_range(host->random, 0, N_ADDRESSES),
		 number = address % N_FUNCTIONS;
	g_autofree char *name = g_strdup_printf("subsystem%u::handle_%08x", number / 50,
						(number + module * N_FUNCTIONS) * 2654435761U);
	g_autofree char *file =
		g_strdup_printf("src/subsystem%u/part%u.cc", number / 50, number / 10);
	struct profile_function function = {name, file, module};
	struct profile_frame frame = {profile_intern_function(host->code, &function),
				      address % 4 == 0,
				      file,
				      1 + address % 1999,
				      0x400000 + address * 52,
				      address / N_FUNCTIONS * 52};

	return profile_intern_frame(host->code, &frame);
}

/* Each stack branches off an earlier one, a few frames from its leaf. */
static void host_add_program(struct host *host, uint32_t program)
{
	g_autofree char *name = g_strdup_printf("program%u", program);
	uint32_t module = profile_intern_module(host->code, &(struct profile_module){name});

	for (int i = 0; i < N_STACKS; i++) {
		uint32_t stack = i ? host->stacks[program][g_rand_int_range(host->random, 0, i)]
				   : STACK_EMPTY;
		int n_frames = i ? g_rand_int_range(host->random, 1, 5) : TRUNK_FRAMES;

		stack = profile_stacks(host->code, NULL)[stack].caller;
		while (n_frames-- > 0)
			stack = profile_intern_stack(host->code, stack, draw_frame(host, module));
		host->stacks[program][i] = stack;
	}
}

static void draw_thread(struct host *host, struct profile *window, struct name_map *names,
			const uint32_t *stacks, uint32_t thread, int64_t length_ns)
{
	double share = (double)N_CPUS / (N_SERVICES * BUSY_THREADS) *
		       g_rand_double_range(host->random, 0.8, 1.2);
	uint64_t running_ns =
		thread % ALL_THREADS < BUSY_THREADS ? (uint64_t)(share * (double)length_ns) : 0;
	uint64_t n_samples = running_ns * HZ / STORE_SECOND_NS;
	struct profile_entry asleep = {thread, name_map_stack(names, stacks[thread % 3]),
				       STATE_BLOCKED, .samples = length_ns / STORE_SECOND_NS,
				       .ns = length_ns - running_ns};

	profile_add_entry(window, &asleep);
	for (uint64_t i = 0; i < n_samples; i++)
		profile_add_entry(
			window,
			&(struct profile_entry){
				thread, name_map_stack(names, stacks[draw_zipf(host, N_STACKS)]),
				STATE_RUNNING, .samples = 1, .ns = running_ns / n_samples});
	if (n_samples)
		profile_add_point(
			window,
			&(struct profile_point){
				SERIES_PERIOD, thread, STATE_RUNNING, 0, 1,
				(uint32_t)(share * SERIES_WHOLE),
				g_rand_int_range(host->random, SERIES_WHOLE / 2, SERIES_WHOLE),
				g_rand_int_range(host->random, 0, (int)(length_ns / 1000000))});
}

static struct profile *draw_window(struct host *host, int64_t length_ns)
{
	struct profile *window = profile_new();
	struct tables code = profile_tables(host->code);
	g_autoptr(name_map_t) names = name_map_new(window, &code, false);

	profile_set_info(window, &(struct profile_info){0, length_ns});
	for (uint32_t service = 0; service < N_SERVICES; service++) {
		g_autofree char *comm = g_strdup_printf("service%u", service);
		struct profile_process process = {1000 + 100 * service, host->first_unix_ns, comm,
						  .id = service + 1, .ancestors = "1"};

		profile_add_process(window, &process);
		for (uint32_t i = 0; i < ALL_THREADS; i++)
			draw_thread(host, window, names, host->stacks[service % N_PROGRAMS],
				    profile_add_thread(window,
						       &(struct profile_thread){
							       service, process.pid + i, comm}),
				    length_ns);
	}
	return window;
}

static void host_append(struct host *host, struct profile *window, int64_t length_ns)
{
	int64_t since_ns = host->elapsed_ns, until_ns = since_ns + length_ns;
	g_autoptr(GError) error = NULL;

	profile_set_info(window, &(struct profile_info){host->first_unix_ns + since_ns,
							host->first_unix_ns + until_ns});
	if (!store_append(host->store, window, since_ns, until_ns, &error) ||
	    !store_maintain(host->store, until_ns, &error))
		g_error("%s", error->message);
	host->elapsed_ns = until_ns;
}

static void host_repeat(struct host *host, int64_t length_ns, int64_t until_ns)
{
	struct profile *variants[N_VARIANTS] = {0};

	for (size_t i = 0; host->elapsed_ns < until_ns; i = (i + 1) % N_VARIANTS) {
		if (!variants[i])
			variants[i] = window_fold(draw_window(host, length_ns));
		host_append(host, variants[i], length_ns);
	}
	for (size_t i = 0; i < N_VARIANTS; i++)
		profile_free(variants[i]);
}

int main(int argc, char **argv)
{
	int64_t length_ns = argc == 3 ? CLAMP(strtol(argv[2], NULL, 10), 0, 365) * DAY_NS : 0;
	g_autofree struct host *host = g_new0(struct host, 1);
	g_autoptr(GError) error = NULL;

	if (!length_ns) {
		fputs("usage: generate-history DIRECTORY DAYS\n", stderr);
		return 2;
	}
	host->random = g_rand_new_with_seed(1);
	host->code = profile_new();
	host->first_unix_ns =
		g_get_real_time() * 1000 / (10 * MINUTE_NS) * (10 * MINUTE_NS) - length_ns;
	host->store = store_open(&(struct store_options){argv[1], length_ns, SIZE_MAX / 4, N_CPUS,
							 "generated", 0, host->first_unix_ns},
				 &error);
	if (!host->store)
		g_error("%s", error->message);
	for (uint32_t program = 0; program < N_PROGRAMS; program++)
		host_add_program(host, program);
	host_repeat(host, 10 * MINUTE_NS, length_ns - DAY_NS);
	host_repeat(host, MINUTE_NS, length_ns - HOUR_NS);
	while (host->elapsed_ns < length_ns) {
		g_autoptr(profile_t) window = draw_window(host, 10 * STORE_SECOND_NS);

		host_append(host, window, 10 * STORE_SECOND_NS);
	}
	printf("%" G_GINT64_FORMAT "\n", (host->first_unix_ns + length_ns) / STORE_SECOND_NS);
	store_close(host->store);
	profile_free(host->code);
	g_rand_free(host->random);
	return 0;
}
