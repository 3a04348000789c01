/* Every file that --input and --instr-map take, and the profile that GetProfile returns. */
#include "client/formats/calls_import.h"
#include "client/formats/importing.h"
#include "client/formats/unpack.h"
#include "client/formats/xray_map.h"
#include "daemon/profile/binary.h"
#include "daemon/profile/encoding.h"
#include "daemon/profile/filter.h"
#include "daemon/summary/calls/calls.h"
#include "tests/fuzz/support/profiles.h"

#include <unistd.h>

#define SAVED_DIGEST_AT 12
#define SAVED_SHEETS_AT 44

enum reader {
	READ_PROFILE,
	READ_CALLS,
	READ_JSON,
	READ_MAP,
	N_READERS,
};

static bool is_saved(struct cursor input)
{
	return input.left > SAVED_SHEETS_AT && profile_is_binary(input.next, input.left);
}

/* A saved profile gets the right digest, or nothing behind that would be reached. */
static GBytes *content_new(struct cursor input)
{
	uint8_t *bytes = g_memdup2(input.next, input.left);

	if (is_saved(input)) {
		g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
		size_t size = SAVED_SHEETS_AT - SAVED_DIGEST_AT;

		g_checksum_update(checksum, bytes + SAVED_SHEETS_AT, input.left - SAVED_SHEETS_AT);
		g_checksum_get_digest(checksum, bytes + SAVED_DIGEST_AT, &size);
	}
	return g_bytes_new_take(bytes, input.left);
}

static void read_profile(unsigned int choices, GBytes *content)
{
	struct format_options options = {0};
	g_autoptr(GError) error = NULL;
	g_autofree char *warning = NULL;

	options.weight = choose(&choices, WEIGHT_SAMPLES + 1);
	options.no_thread_frame = choose(&choices, 2);

	g_autoptr(profile_t) whole = profile_import(content, "in", &options, &warning, &error);

	check_outcome(whole, error);
	CHECK(!whole || import_check_totals(whole, NULL));

	g_autoptr(profile_t) profile =
		whole ? profile_filter(whole, &(struct selection){0}, NULL) : NULL;

	if (profile)
		profile_exercise(profile, choices);
}

static void read_calls(unsigned int choices, GBytes *content)
{
	struct calls_import_options options = {0};
	g_autoptr(GError) error = NULL;

	options.keep_going = choose(&choices, 2);
	options.deduce_sibling_calls = choose(&choices, 2);
	options.per_thread = choose(&choices, 2);
	options.recursive_calls_only = choose(&choices, 2);

	struct call_table *table = calls_import(content, "in", &options, &error);

	check_outcome(table, error);
	if (!table)
		return;

	json_t *document = calls_summarize(
		table, &(struct calls_options){.sort = calls_sort_key_find("count", NULL)}, NULL);

	check_rendering(choose_format(&choices)->render_calls, document);
	json_decref(document);
	call_table_free(table);
}

static void read_json(unsigned int choices, GBytes *content)
{
	struct cursor text = bytes_cursor(content);
	json_t *json = json_loadb((const char *)text.next, text.left, 0, NULL);
	g_autoptr(GError) error = NULL;
	g_autoptr(profile_t) profile = profile_from_json(json, &error);

	check_outcome(profile, error);
	if (profile)
		profile_exercise(profile, choices);
	json_decref(json);
}

static void read_map(unsigned int choices G_GNUC_UNUSED, GBytes *content)
{
	int fd = memory_file(bytes_cursor(content));
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GError) error = NULL;
	g_autoptr(xray_map) map = xray_map_open(path, &error);

	check_outcome(map, error);
	close(fd);
}

void fuzz_run(unsigned int choices, struct cursor input)
{
	static void (*const readers[N_READERS])(unsigned int choices, GBytes *content) = {
		read_profile, read_calls, read_json, read_map};
	enum reader reader = choose(&choices, N_READERS);
	g_autoptr(GBytes) content = content_new(input);

	readers[reader](choices, content);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	size_t offset = FUZZ_CHOICE_BYTES + SAVED_SHEETS_AT, changed = 0;

	if (seed % 4 && is_saved(cursor_at(cursor_over(data, size), FUZZ_CHOICE_BYTES))) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);

		changed = sheets_mutate(data, size, max_size, offset, size - offset, random);
	}
	return changed ?: LLVMFuzzerMutate(data, size, max_size);
}

/* With a report, with all of its sections, with the lists and with each export. */
static void write_profile_seed(const char *directory, GBytes *content, bool every_exercise)
{
	static const unsigned int exercises[] = {0, 9, 1, 2, 5, 8, 11};

	for (size_t i = 0; i < (every_exercise ? G_N_ELEMENTS(exercises) : 1); i++)
		seed_write(directory, READ_PROFILE + N_READERS * 6 * exercises[i],
			   bytes_cursor(content));
}

static void write_exports(const char *directory)
{
	static const char *const names[] = {"folded", "pprof", "speedscope", "profd"};
	g_autoptr(profile_t) profile = sample_profile();
	json_t *json = profile_to_json(profile);
	g_autofree char *text = json_dumps(json, JSON_COMPACT);

	seed_write(directory, READ_JSON, cursor_over(text, strlen(text)));
	json_decref(json);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		char *bytes;
		size_t size;
		FILE *out = open_memstream(&bytes, &size);

		CHECK(exporter_find(names[i], NULL)
			      ->write(profile, &(struct format_options){0}, out, NULL));
		fclose(out);

		g_autoptr(GBytes) content = g_bytes_new_take(bytes, size);
		g_autoptr(GBytes) plain = import_unpack(content, NULL);

		write_profile_seed(directory, content, false);
		write_profile_seed(directory, plain, is_saved(bytes_cursor(plain)));
	}
}

static void write_xray_logs(const char *directory)
{
#define HEADER(version, mode) (version) | (mode) << 16 | 3ULL << 32, 1000000000, 80, 0
#define BASIC(action, id, ticks) (action) << 24 | (uint64_t)(id) << 32, ticks, 7 | 6ULL << 32, 0
#define METADATA(kind, value) (kind) << 1 | 1 | (value) << 8, 0
#define FDR(action, id, ticks) ((action) << 1 | (id) << 4 | (uint64_t)(ticks) << 32)
#define FDR_CALLS FDR(0, 1, 5), FDR(3, 2, 5), FDR(2, 2, 9), FDR(1, 1, 5)
	static const uint64_t basic[] = {HEADER(3, 0), BASIC(0, 1, 10), BASIC(0, 2, 20),
					 BASIC(1, 2, 30), BASIC(1, 1, 50)};
	static const uint64_t fdr_1[] = {HEADER(1, 1), METADATA(0, 7), METADATA(2, 0), FDR_CALLS,
					 METADATA(1, 0)};
	static const uint64_t fdr_5[] = {HEADER(5, 1),	 METADATA(7, 112), METADATA(0, 7),
					 METADATA(4, 1), METADATA(9, 6),   METADATA(2, 0),
					 METADATA(5, 0), FDR_CALLS};

	seed_write(directory, READ_CALLS, cursor_over(basic, sizeof(basic)));
	seed_write(directory, READ_CALLS, cursor_over(fdr_1, sizeof(fdr_1)));
	seed_write(directory, READ_CALLS, cursor_over(fdr_5, sizeof(fdr_5)));
}

void fuzz_write_seeds(const char *directory)
{
	static const struct {
		const char *name;
		enum reader reader;
	} samples[] = {
		{"trace.json"},
		{"chunks.json"},
		{"node.cpuprofile"},
		{"evented.speedscope.json"},
		{"isolate.log"},
		{"perf-script.txt"},
		{"trace.json", READ_CALLS},
		{"xray.yaml", READ_CALLS},
		{"xray-map.yaml", READ_MAP},
	};
	static const char wide[] = "\xff\xfet\0;\0f\0 \0001\0\n";
	g_autoptr(GBytes) instrumented = subject_read("xray");

	for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
		g_autoptr(GBytes) content = sample_read(samples[i].name);

		seed_write(directory, samples[i].reader, bytes_cursor(content));
	}
	seed_write(directory, READ_PROFILE, cursor_over(wide, sizeof(wide)));
	seed_write(directory, READ_MAP, bytes_cursor(instrumented));
	write_exports(directory);
	write_xray_logs(directory);
}
