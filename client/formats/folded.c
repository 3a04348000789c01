#include "client/formats/folded.h"

#include <string.h>

enum thread_state folded_find_state(const char *frame)
{
	for (enum thread_state state = 0; frame[0] == '[' && state < N_THREAD_STATES; state++) {
		const char *name = thread_state_name(state);

		if (g_str_has_prefix(frame + 1, name) && g_str_equal(frame + 1 + strlen(name), "]"))
			return state;
	}
	return STATE_RUNNING;
}

bool folded_is_marker(const char *frame)
{
	return g_str_equal(frame, MARKER_TRUNCATED) || g_str_equal(frame, MARKER_UNSAMPLED) ||
	       g_str_equal(frame, MARKER_UNAVAILABLE);
}

bool folded_has_mark(const char *frame)
{
	return g_str_has_suffix(frame, FOLDED_KERNEL_MARK) ||
	       g_str_has_suffix(frame, FOLDED_INLINED_MARK) ||
	       g_str_has_suffix(frame, FOLDED_JIT_MARK);
}

size_t folded_unnamed_module_length(const char *name)
{
	const char *plus = strrchr(name, '+');

	if (!plus || !g_str_has_prefix(plus, "+0x") || !plus[3])
		return 0;
	return plus[3 + strspn(plus + 3, "0123456789abcdef")] ? 0 : plus - name;
}
