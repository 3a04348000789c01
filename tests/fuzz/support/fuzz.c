#include "tests/fuzz/support/fuzz.h"

#include <jansson.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define SEEDS_OPTION "--seeds="
#define MAX_CPU_SECONDS 60 /* for one input; a busy machine must not look like a hang */

struct cursor piece_take(struct cursor *input)
{
	size_t mark_size = strlen(PIECE_MARK);
	const uint8_t *mark =
		input->left ? memmem(input->next, input->left, PIECE_MARK, mark_size) : NULL;
	struct cursor piece =
		cursor_split(input, mark ? (size_t)(mark - input->next) : input->left);

	cursor_take(input, mark ? mark_size : 0);
	return piece;
}

void piece_end(GByteArray *seed)
{
	payload_add(seed, PIECE_MARK, strlen(PIECE_MARK));
}

GBytes *bytes_copy(struct cursor input)
{
	return g_bytes_new(input.next, input.left);
}

void take_padded(struct cursor *input, void *to, size_t size)
{
	memset(to, 0, size);
	if (input->left)
		cursor_copy(input, to, MIN(size, input->left));
}

int memory_file(struct cursor content)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	CHECK(fd >= 0 && pwrite(fd, content.next, content.left, 0) == (ssize_t)content.left);
	return fd;
}

void check_outcome(const void *result, const GError *error)
{
	CHECK(!result != !error);
	CHECK(!error || *error->message);
}

/* Named by their content, so that they come in the same order everywhere. */
void seed_write(const char *directory, unsigned int choices, struct cursor content)
{
	g_autoptr(GByteArray) seed = g_byte_array_new();

	payload_add(seed, &choices, FUZZ_CHOICE_BYTES);
	payload_add(seed, content.next, content.left);

	g_autofree char *name = g_compute_checksum_for_data(G_CHECKSUM_SHA1, seed->data, seed->len);
	g_autofree char *path = g_build_filename(directory, name, NULL);

	CHECK(g_file_set_contents_full(path, (const char *)seed->data, seed->len,
				       G_FILE_SET_CONTENTS_NONE, 0644, NULL));
}

static GBytes *file_read(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	g_autoptr(GError) error = NULL;
	char *content;
	size_t size;

	if (!g_file_get_contents(path, &content, &size, &error))
		g_error("%s", error->message);
	return g_bytes_new_take(content, size);
}

GBytes *sample_read(const char *name)
{
	return file_read(SAMPLES_DIR, name);
}

GBytes *subject_read(const char *name)
{
	return file_read(SUBJECTS_DIR, name);
}

static void report_hang(int number G_GNUC_UNUSED)
{
	static const char text[] = "The input has used up its CPU time.\n";
	ssize_t written G_GNUC_UNUSED = write(STDERR_FILENO, text, sizeof(text) - 1);

	abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	sigaction(SIGPROF, &(struct sigaction){.sa_handler = report_hang}, NULL);
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	g_random_set_seed(1);
	json_object_seed(1);
	if (*argc == 2 && g_str_has_prefix((*argv)[1], SEEDS_OPTION)) {
		fuzz_write_seeds((*argv)[1] + strlen(SEEDS_OPTION));
		exit(0);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	unsigned int choices = cursor_uint(&input, FUZZ_CHOICE_BYTES);

	setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {MAX_CPU_SECONDS}}, NULL);
	if (!input.failed)
		fuzz_run(choices, input);
	return 0;
}
