#include "daemon/summary/put.h"

#include <glib.h>
#include <math.h>

void put_integer(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new_nocheck(object, key, json_integer(MIN(value, INT64_MAX)));
}

void put_percent(json_t *object, const char *key, uint64_t part, uint64_t whole)
{
	/* Further digits would only make the document longer, and slower to write and read. */
	json_object_set_new_nocheck(object, key,
				    json_real(round(percent_of(part, whole) * 1e4) / 1e4));
}

void put_flag(json_t *object, const char *key, bool flag)
{
	if (flag)
		json_object_set_new_nocheck(object, key, json_true());
}

void put_string(json_t *object, const char *key, const char *text)
{
	if (text)
		json_object_set_new_nocheck(object, key, json_string_nocheck(text));
}
