#include "daemon/capture/python/plumbing.h"

#include <fnmatch.h>
#include <glib.h>

/* The first that matches decides. */
static const struct {
	const char *pattern;
	bool is_plumbing;
} rules[] = {
	{"*PyGC_Collect*", false}, {"Py*", true},	   {"_Py*", true},
	{"*vectorcall*", true},	   {"cfunction_*", true},  {"slot_*", true},
	{"type_call*", true},	   {"gen_send_ex*", true}, {"gen_iternext*", true},
	{"pymalloc_*", true},	   {"*_dealloc*", true},   {"binary_*op*", true},
	{"long_*", true},	   {"float_*", true},	   {"x_*", true},
	{"l_mod*", true},	   {"rangeiter_*", true},  {"__tls_get_addr@plt", true},
};

static bool name_is_plumbing(const char *name)
{
	for (size_t i = 0; name && i < G_N_ELEMENTS(rules); i++)
		if (fnmatch(rules[i].pattern, name, 0) == 0)
			return rules[i].is_plumbing;
	return !name;
}

uint32_t python_find_plumbing(const struct site *site)
{
	const struct site_name *name = site->name;
	uint32_t plumbing = 0;

	if (!site->module->is_cpython)
		return 0;
	if (!name || name_is_plumbing(name->frames[name->n_frames - 1].function))
		return UINT32_MAX;
	for (uint32_t i = 1; i < MIN(name->n_frames, PLUMBING_LAST_BIT); i++)
		if (name_is_plumbing(name->frames[name->n_frames - 1 - i].function))
			plumbing |= 1U << i;
	return plumbing;
}
