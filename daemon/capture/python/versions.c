#include "daemon/capture/python/versions.h"

#include "daemon/profile/profile.h"

#include <glib.h>
#include <stdbool.h>

/* The fields of PY_VERSION_HEX. Layouts still change during the alphas and betas. */
#define VERSION_SERIES(version) ((version) >> 16)
#define VERSION_IS_SETTLED(version) (((version)&0xf0) >= 0xc0)

/* By offsetof() in each version's internal headers, for x86-64. */
static const struct {
	uint32_t series;
	struct python_offsets offsets;
} versions[] = {
	{0x030b,
	 {
		 .runtime_interpreters = 40,
		 .runtime_thread_key = 592,
		 .interpreter_next = 0,
		 .interpreter_threads = 16,
		 .thread_next = 8,
		 .thread_interpreter = 16,
		 .thread_id = 152,
		 .thread_frame = 56,
		 .cframe_frame = 8,
		 .cframe_previous = 16,
		 .frame_code = 32,
		 .frame_previous = 48,
		 .frame_instruction = 56,
		 .frame_entry = 68,
		 .code_first_line = 72,
		 .code_file = 112,
		 .code_name = 128,
		 .code_line_table = 136,
		 .code_instructions = 184,
		 .runtime_gil = 360,
		 .thread_native_id = 160,
		 .thread_chunk = 296,
		 .type_shared_keys = 872,
		 .has_values_pointer = true,
		 .ascii_data = 48,
		 .unicode_data = 72,
		 .has_cframes = true,
	 }},
	{0x030c,
	 {
		 .runtime_interpreters = 40,
		 .runtime_thread_key = 1544,
		 .interpreter_next = 0,
		 .interpreter_threads = 72,
		 .thread_next = 8,
		 .thread_interpreter = 16,
		 .thread_id = 136,
		 .thread_frame = 56,
		 .cframe_frame = 0,
		 .cframe_previous = 8,
		 .frame_code = 0,
		 .frame_previous = 8,
		 .frame_instruction = 56,
		 .frame_entry = 70,
		 .code_first_line = 68,
		 .code_file = 112,
		 .code_name = 128,
		 .code_line_table = 136,
		 .code_instructions = 192,
		 .interpreter_gil = 384,
		 .thread_native_id = 144,
		 .thread_chunk = 232,
		 .type_shared_keys = 880,
		 .ascii_data = 40,
		 .unicode_data = 56,
		 .has_cframes = true,
		 .has_entry_frames = true,
	 }},
	{0x030d,
	 {
		 .runtime_interpreters = 632,
		 .runtime_thread_key = 2160,
		 .interpreter_next = 7264,
		 .interpreter_threads = 7344,
		 .thread_next = 8,
		 .thread_interpreter = 16,
		 .thread_id = 152,
		 .thread_frame = 72,
		 .frame_code = 0,
		 .frame_previous = 8,
		 .frame_instruction = 56,
		 .frame_entry = 70,
		 .code_first_line = 68,
		 .code_file = 112,
		 .code_name = 128,
		 .code_line_table = 136,
		 .code_instructions = 200,
		 .interpreter_gil = 16,
		 .thread_native_id = 160,
		 .thread_chunk = 232,
		 .type_shared_keys = 880,
		 .values_first = 8,
		 .ascii_data = 40,
		 .unicode_data = 56,
		 .has_entry_frames = true,
	 }},
};

const struct python_offsets *python_offsets_find(const struct cpython_build *build)
{
	if (build->variant || !VERSION_IS_SETTLED(build->version) || !build->runtime_vaddr ||
	    !build->code_type_vaddr)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
		if (versions[i].series == VERSION_SERIES(build->version))
			return &versions[i].offsets;
	return NULL;
}

static const char *build_describe_kind(const struct cpython_build *build)
{
	if (build->variant & CPYTHON_FREE_THREADED)
		return " (free-threaded)";
	if (build->variant & CPYTHON_DEBUG)
		return " (debug build)";
	if (!build->runtime_vaddr || !build->code_type_vaddr)
		return " (without its exported variables)";
	return VERSION_IS_SETTLED(build->version) ? "" : " (pre-release)";
}

char *python_describe_unknown(const struct cpython_build *build)
{
	uint32_t series = VERSION_SERIES(build->version);
	g_autofree char *which = series ? g_strdup_printf("%u.%u%s", series >> 8, series & 0xff,
							  build_describe_kind(build))
					: g_strdup("3.10 or older");

	return g_strdup_printf(PROBLEM_OF_CPYTHON
			       "%s is not supported (standard builds of 3.11 to 3.13 are)",
			       which);
}
