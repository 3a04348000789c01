#include "daemon/capture/code/address_space.h"
#include "daemon/capture/code/proc_maps.h"

#include <criterion/criterion.h>
#include <unistd.h>

#define N_PAGES 64
#define PAGE 4096

static struct address_space *map(struct address_space *space, uint64_t inode, uint64_t first_page,
				 uint64_t n_pages)
{
	struct file_clue clue = {.path = "/lib/x.so", .inode = inode};
	struct mapping mapping = {first_page * PAGE, (first_page + n_pages) * PAGE, inode * PAGE,
				  mapped_file_new(&clue)};

	space = address_space_map(space, &mapping);
	mapped_file_unref(mapping.file);
	return space;
}

static uint64_t inode_at(const struct address_space *space, uint64_t page)
{
	const struct mapping *mapping = address_space_find(space, page * PAGE);

	return mapping ? mapping->file->clue.inode : 0;
}

Test(address_space, agrees_with_a_table_of_pages)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(7);
	struct address_space *space = address_space_new(true);
	uint64_t inodes[N_PAGES] = {0}, offsets[N_PAGES] = {0};

	for (uint64_t inode = 1; inode < 2000; inode++) {
		uint64_t first = g_rand_int_range(random, 0, N_PAGES);
		uint64_t count = g_rand_int_range(random, 1, MIN(N_PAGES - first, 12) + 1);

		space = map(space, inode, first, count);
		for (uint64_t i = 0; i < count; i++) {
			inodes[first + i] = inode;
			offsets[first + i] = (inode + i) * PAGE;
		}
		for (uint64_t page = 0; page < N_PAGES; page++) {
			const struct mapping *found = address_space_find(space, page * PAGE + 9);

			cr_assert_eq(inode_at(space, page), inodes[page]);
			cr_assert(!found || page * PAGE - found->start_addr + found->file_offset ==
						    offsets[page]);
		}
	}
	address_space_unref(space);
}

Test(address_space, a_held_copy_keeps_the_mappings_of_its_time)
{
	struct address_space *then = map(address_space_new(true), 1, 10, 4);
	struct address_space *now = map(address_space_ref(then), 2, 10, 4);

	cr_assert_eq(inode_at(then, 11), 1);
	cr_assert_eq(inode_at(now, 11), 2);
	address_space_unref(then);
	address_space_unref(now);
}

Test(address_space, a_listing_does_not_show_an_old_copy_what_came_later)
{
	struct address_space *then = address_space_new(false);
	struct address_space *now = map(address_space_ref(then), 2, 20, 4);
	struct listed_mapping entries[] = {{{"/bin/a", 0, 1, 10 * PAGE, 14 * PAGE}},
					   {{"/lib/x.so", 0, 2, 20 * PAGE, 24 * PAGE}}};
	g_autoptr(GArray) listed = g_array_new(false, false, sizeof(*entries));

	g_array_append_vals(listed, entries, G_N_ELEMENTS(entries));
	address_space_set_listed(now, listed);
	cr_assert_eq(inode_at(then, 11), 1);
	cr_assert_eq(inode_at(then, 21), 0);
	cr_assert_eq(inode_at(now, 21), 2);
	address_space_unref(then);
	address_space_unref(now);
}

Test(address_space, proc_lists_this_program)
{
	g_autoptr(GArray) listed = proc_maps_read("/proc", getpid());
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	struct address_space *space = address_space_new(false);

	address_space_set_listed(space, listed);

	const struct mapping *code = address_space_find(space, (uintptr_t)inode_at);

	cr_assert_not_null(code);
	cr_assert_str_eq(code->file->clue.path, program);
	cr_assert_null(address_space_find(space, (uintptr_t)&space), "a stack is not code");
	address_space_unref(space);
}
