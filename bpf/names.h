/* Paths, gathered name by name from the innermost outwards. */
#pragma once

#include "bpf/maps.h"

/* False when the list is full. */
static __always_inline bool names_append(struct name_list *list, const void *name)
{
	__u64 size = list->size;

	if (size >= NAME_LIST_BYTES)
		return false;
	LIMIT(size, NAME_LIST_BYTES);

	long length = bpf_probe_read_kernel_str(list->names + size, NAME_MAX_BYTES, name);

	if (length <= 0)
		return false;
	list->size = size + length;
	return true;
}
