#include "daemon/capture/code/address_space.h"

#include "daemon/capture/code/proc_maps.h"

static enum backing backing_of(const char *path)
{
	static const char *const nameless[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};

	if (strcmp(path, "[vdso]") == 0)
		return BACKING_VDSO;
	for (size_t i = 0; i < G_N_ELEMENTS(nameless); i++)
		if (g_str_has_prefix(path, nameless[i]))
			return BACKING_ANONYMOUS;
	return path[0] == '/' ? BACKING_FILE : BACKING_ANONYMOUS;
}

struct mapped_file *mapped_file_new(const struct file_clue *clue)
{
	struct mapped_file *file = g_new0(struct mapped_file, 1);

	file->refs = 1;
	file->backing = backing_of(clue->path);
	file->clue = *clue;
	file->clue.path = file_clue_copy_path(clue);
	return file;
}

struct mapped_file *mapped_file_ref(struct mapped_file *file)
{
	file->refs++;
	return file;
}

void mapped_file_unref(void *data)
{
	struct mapped_file *file = data;

	if (!file || --file->refs > 0)
		return;
	if (file->module)
		file->module->n_mapped--;
	module_unref(file->module);
	g_free(file->clue.path);
	g_free(file);
}

static void mapping_clear(void *mapping)
{
	mapped_file_unref(((struct mapping *)mapping)->file);
}

/* Kept by falling address: the kernel maps downwards, so that new mappings go at the end. */
static GArray *mappings_new(void)
{
	GArray *mappings = g_array_new(false, false, sizeof(struct mapping));

	g_array_set_clear_func(mappings, mapping_clear);
	return mappings;
}

static struct mapping *mappings_at(GArray *mappings, size_t index)
{
	return &g_array_index(mappings, struct mapping, index);
}

static void mappings_insert(GArray *mappings, size_t index, const struct mapping *mapping)
{
	mapped_file_ref(mapping->file);
	g_array_insert_vals(mappings, index, mapping, 1);
}

/* The index of the highest mapping that starts below @addr, or the length. */
static size_t mappings_below(GArray *mappings, uint64_t addr)
{
	size_t low = 0, high = mappings->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (mappings_at(mappings, middle)->start_addr < addr)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Clears a range, and returns the index at which a mapping of it belongs. */
static size_t mappings_punch(GArray *mappings, uint64_t start_addr, uint64_t end_addr)
{
	size_t index = mappings_below(mappings, end_addr);

	if (index < mappings->len && mappings_at(mappings, index)->end_addr > end_addr) {
		struct mapping upper = *mappings_at(mappings, index);

		upper.file_offset += end_addr - upper.start_addr;
		upper.start_addr = end_addr;
		mappings_insert(mappings, index++, &upper);
	}

	size_t below = mappings_below(mappings, start_addr);

	if (below < mappings->len && mappings_at(mappings, below)->end_addr > start_addr)
		mappings_at(mappings, below)->end_addr = start_addr;
	if (below > index)
		g_array_remove_range(mappings, index, below - index);
	return index;
}

static const struct mapping *mappings_find(GArray *mappings, uint64_t addr)
{
	size_t index = mappings_below(mappings, addr + 1);

	if (index < mappings->len && addr < mappings_at(mappings, index)->end_addr)
		return mappings_at(mappings, index);
	return NULL;
}

static struct address_space *address_space_of(struct image *image)
{
	struct address_space space = {1, mappings_new(), image};

	image->refs++;
	return g_memdup2(&space, sizeof(space));
}

struct address_space *address_space_new(bool complete)
{
	struct image *image = g_new0(struct image, 1);

	image->complete = complete;
	return address_space_of(image);
}

struct address_space *address_space_ref(struct address_space *space)
{
	space->refs++;
	return space;
}

void address_space_unref(void *data)
{
	struct address_space *space = data;

	if (!space || --space->refs > 0)
		return;
	if (--space->image->refs == 0) {
		g_clear_pointer(&space->image->listed, g_array_unref);
		mapped_file_unref(space->image->program);
		g_free(space->image);
	}
	g_array_unref(space->announced);
	g_free(space);
}

static struct address_space *address_space_unshare(struct address_space *space)
{
	if (space->refs == 1)
		return space;

	struct address_space *copy = address_space_of(space->image);

	for (size_t i = 0; i < space->announced->len; i++)
		mappings_insert(copy->announced, i, mappings_at(space->announced, i));
	space->refs--;
	return copy;
}

struct address_space *address_space_map(struct address_space *space, const struct mapping *mapping)
{
	space = address_space_unshare(space);
	mappings_insert(space->announced,
			mappings_punch(space->announced, mapping->start_addr, mapping->end_addr),
			mapping);
	return space;
}

struct address_space *address_space_drop_unmapped(struct address_space *space, GArray *listed,
						  uint64_t listed_ns, bool *look_again)
{
	const struct listed_mapping *entries = (struct listed_mapping *)listed->data;
	size_t next = 0;

	space = address_space_unshare(space);
	for (size_t i = space->announced->len; i-- > 0;) {
		struct mapping *mapping = mappings_at(space->announced, i);

		while (next < listed->len && entries[next].clue.end_addr <= mapping->start_addr)
			next++;

		bool is_missing =
			mapping->file->backing == BACKING_FILE &&
			mapping->file->clue.mapped_ns < listed_ns &&
			(next == listed->len || entries[next].clue.start_addr >= mapping->end_addr);

		if (is_missing && mapping->was_missing) {
			g_array_remove_index(space->announced, i);
			continue;
		}
		mapping->was_missing = is_missing;
		*look_again |= is_missing;
	}
	return space;
}

void address_space_set_listed(struct address_space *space, GArray *listed)
{
	GArray *mappings = mappings_new();
	struct mapped_file *file = NULL;

	for (size_t i = listed->len; i-- > 0;) {
		const struct listed_mapping *entry =
			&g_array_index(listed, struct listed_mapping, i);

		if (!file || !file_clue_is_same_file(&file->clue, &entry->clue)) {
			mapped_file_unref(file);
			file = mapped_file_new(&entry->clue);
		}

		struct mapping mapping = {entry->clue.start_addr, entry->clue.end_addr,
					  entry->file_offset, file};

		mappings_insert(mappings,
				mappings_punch(mappings, mapping.start_addr, mapping.end_addr),
				&mapping);
	}
	mapped_file_unref(file);
	/* Older copies of this address space must not see what was mapped after their time. */
	for (size_t i = 0; i < space->announced->len; i++)
		mappings_punch(mappings, mappings_at(space->announced, i)->start_addr,
			       mappings_at(space->announced, i)->end_addr);
	g_clear_pointer(&space->image->listed, g_array_unref);
	space->image->listed = mappings;
	space->image->complete = true;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr)
{
	const struct mapping *mapping = mappings_find(space->announced, runtime_addr);

	if (!mapping && space->image->listed)
		mapping = mappings_find(space->image->listed, runtime_addr);
	return mapping;
}

void address_space_for_each_file(const struct address_space *space,
				 void (*visit)(void *data, const struct mapped_file *file),
				 void *data)
{
	GArray *lists[] = {space->announced, space->image->listed};

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		for (size_t j = 0; lists[i] && j < lists[i]->len; j++)
			visit(data, mappings_at(lists[i], j)->file);
}

static const struct mapping *mappings_find_below(GArray *mappings, uint64_t addr)
{
	size_t index = mappings ? mappings_below(mappings, addr) : 0;

	return mappings && index < mappings->len ? mappings_at(mappings, index) : NULL;
}

const struct mapping *address_space_find_below(const struct address_space *space,
					       uint64_t runtime_addr)
{
	const struct mapping *announced = mappings_find_below(space->announced, runtime_addr);
	const struct mapping *listed = mappings_find_below(space->image->listed, runtime_addr);

	return !announced || (listed && listed->start_addr > announced->start_addr) ? listed
										    : announced;
}
