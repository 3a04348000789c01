/* What the daemon makes of the replies of a worker that has been taken over. */
#include "tests/fuzz/support/worker.h"

void fuzz_run(unsigned int choices, struct cursor input)
{
	reply_use(choose(&choices, N_REPLY_KINDS), input);
}

void fuzz_write_seeds(const char *directory)
{
	static const char *const subjects[] = {SUBJECTS};

	for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
		g_autoptr(GBytes) elf = subject_read(subjects[i]);

		for (enum reply_kind kind = 0; kind < N_REPLY_KINDS; kind++) {
			g_autoptr(GByteArray) reply = reply_make(kind, bytes_cursor(elf), true);

			CHECK(reply_use(kind, array_cursor(reply)));
			seed_write(directory, kind, array_cursor(reply));
		}
	}
}
