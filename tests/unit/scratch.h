/* A directory for one test. */
#pragma once

#include <criterion/criterion.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>

typedef char scratch_t;

static inline scratch_t *scratch_new(void)
{
	char *path = g_dir_make_tmp("profd-test-XXXXXX", NULL);

	cr_assert_not_null(path);
	return path;
}

static inline int scratch_remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
				       G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *position)
{
	return remove(path);
}

static inline void scratch_free(scratch_t *path)
{
	nftw(path, scratch_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	g_free(path);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scratch_t, scratch_free)
