/* What follows from a profile's tables. None of it needs to know how they are kept. */
#include "daemon/profile/duration.h"
#include "daemon/profile/profile.h"

void profile_count_quality(struct profile *profile)
{
	uint32_t n_stacks, n_entries;
	const struct profile_stack *stacks = profile_stacks(profile, &n_stacks);
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	const struct profile_frame *frames = profile_frames(profile, NULL);
	const struct profile_function *functions = profile_functions(profile, NULL);
	struct profile_info info = *profile_get_info(profile);
	struct profile_quality *quality = &info.quality;
	g_autofree bool *truncated = g_new0(bool, n_stacks);
	g_autofree bool *unnamed = g_new0(bool, n_stacks);

	for (uint32_t i = STACK_EMPTY + 1; i < n_stacks; i++) {
		unnamed[i] = functions[frames[stacks[i].frame].function].unnamed;
		if (stacks[i].caller != STACK_EMPTY)
			truncated[i] = truncated[stacks[i].caller];
		else
			truncated[i] = g_str_equal(functions[frames[stacks[i].frame].function].name,
						   MARKER_TRUNCATED);
	}
	quality->samples = quality->truncated = quality->unnamed = 0;
	for (uint32_t i = 0; i < n_entries; i++) {
		const struct profile_entry *entry = &entries[i];
		uint32_t leaf = profile_leaf_stack(profile, entry->stack, entry->state);

		quality->samples += entry->samples;
		if (truncated[entry->stack])
			quality->truncated += entry->samples;
		if (unnamed[leaf])
			quality->unnamed += entry->samples;
	}
	profile_set_info(profile, &info);
}

uint32_t profile_leaf_stack(const struct profile *profile, uint32_t stack, enum thread_state state)
{
	const struct profile_stack *stacks = profile_stacks(profile, NULL);
	const struct profile_frame *frames = profile_frames(profile, NULL);
	const struct profile_function *functions = profile_functions(profile, NULL);

	if (thread_state_is_on_cpu(state))
		return stack;
	for (uint32_t at = stack; at != STACK_EMPTY; at = stacks[at].caller) {
		enum function_kind kind = functions[frames[stacks[at].frame].function].kind;

		if (kind != FUNCTION_KERNEL)
			return at;
	}
	return stack;
}

uint64_t profile_covered_ns(const struct profile *profile)
{
	uint32_t n_gaps;
	const struct profile_gap *gaps = profile_gaps(profile, &n_gaps);
	const struct profile_info *info = profile_get_info(profile);
	uint64_t covered_ns = (uint64_t)info->until_unix_ns - info->since_unix_ns;

	for (uint32_t i = 0; i < n_gaps; i++)
		covered_ns -=
			MIN(covered_ns, (uint64_t)gaps[i].until_unix_ns - gaps[i].since_unix_ns);
	return covered_ns;
}

bool profile_process_descends_from(const struct profile_process *process, uint32_t pid,
				   int64_t since_unix_ns)
{
	char *end;

	for (const char *at = process->ancestors; at; at = end) {
		uint64_t ancestor = g_ascii_strtoull(at, &end, 10);

		if (end == at)
			break;

		int64_t ended_ms = *end == '@' ? g_ascii_strtoll(end + 1, &end, 10) : INT64_MAX;

		if (ancestor == pid && ended_ms >= since_unix_ns / (int64_t)NS_PER_MS)
			return true;
	}
	return false;
}
