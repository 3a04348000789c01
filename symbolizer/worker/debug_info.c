#include "symbolizer/worker/debug_info.h"

#include "symbolizer/worker/die_name.h"
#include "symbolizer/worker/line_cache.h"
#include "symbolizer/worker/range_index.h"
#include "symbolizer/worker/scope_tree.h"

#include <dwarf.h>

enum {
	/* What libdw holds for a unit whose DIEs were read: mostly abbreviations. An estimate. */
	LIBDW_BYTES_PER_UNIT = 32 << 10,
	MAX_NAMESPACE_DEPTH = 16,

	/* A file with so many bytes of DIEs takes a quarter of a second to digest. */
	DIGEST_MAX_BYTES = 16 << 20,
	DIGEST_MAX_US = 3 * G_USEC_PER_SEC,
	/* What libdw frees between so many units is used again, instead of leaving holes. */
	DIGEST_UNITS_AT_ONCE = 256,
};

/* The main file, or its supplement. */
struct source {
	struct elf_file *file;
	struct line_cache *lines;
	Dwarf *dwarf; /* NULL at rest */
};

struct unit {
	uint64_t die_offset;
	bool is_read; /* and the next two are set */
	struct scope_tree scopes;
	struct unit_lines *lines; /* may be NULL */
};

enum digestion {
	DIGESTION_UNTRIED,
	DIGESTION_IMPOSSIBLE,
	/* From here on, every unit has been read and described, and stays. */
	DIGESTION_DONE,	    /* the DIEs have been given back */
	DIGESTION_REFILLED, /* they were needed again */
};

struct debug_info {
	struct source main;
	struct source supplement;
	const struct function_table *functions;
	GArray *units;
	GArray *ranges; /* of the units */
	struct scope_forest *scopes;
	size_t libdw_bytes;
	size_t max_cached_bytes;
	enum digestion digestion;
};

/* The sections that libdw alone reads, the largest first. */
static const char *const die_sections[] = {".debug_info", ".debug_abbrev", ".debug_rnglists",
					   ".debug_ranges"};

static bool is_digested(const struct debug_info *info)
{
	return info->digestion >= DIGESTION_DONE;
}

static bool is_needed(const struct elf_section *section)
{
	static const char *const needed[] = {"info", "abbrev",	    "str",    "line_str", "line",
					     "addr", "str_offsets", "ranges", "rnglists", NULL};

	return g_strv_contains(needed, strchr(section->name, '_') + 1);
}

/* libdw inflates every section that it knows of, location lists included, unless it has no bits. */
static void hide_section(const struct elf_section *section)
{
	GElf_Shdr header = section->header;

	header.sh_type = SHT_NOBITS;
	gelf_update_shdr(section->handle, &header);
}

static struct cursor contents_of(struct elf_file *file, const char *name, size_t max_bytes)
{
	return elf_file_contents(file, elf_file_section(file, name), max_bytes);
}

static bool source_load(struct source *source, struct elf_file *file, size_t max_bytes)
{
	source->file = file;
	for (size_t i = 0; i < file->n_sections; i++) {
		struct elf_section *section = &file->sections[i];

		if (!g_str_has_prefix(section->name, ".debug_") &&
		    !g_str_has_prefix(section->name, ".zdebug_"))
			continue;
		if (!is_needed(section))
			hide_section(section);
		else if (elf_file_contents(file, section, max_bytes).failed)
			return false;
	}
	source->lines = line_cache_new(&(struct line_sections){
		.line = contents_of(file, ".debug_line", max_bytes),
		.line_str = contents_of(file, ".debug_line_str", max_bytes),
		.str = contents_of(file, ".debug_str", max_bytes),
	});
	return true;
}

static bool refill_dies(struct debug_info *info)
{
	struct elf_file *file = info->main.file;

	for (size_t i = 0; i < G_N_ELEMENTS(die_sections); i++)
		if (!elf_file_refill(file, elf_file_section(file, die_sections[i])))
			return false;
	info->digestion = DIGESTION_REFILLED;
	return true;
}

static Dwarf *open_dwarf(struct debug_info *info)
{
	if (info->main.dwarf)
		return info->main.dwarf;
	if (info->digestion == DIGESTION_DONE && !refill_dies(info))
		return NULL;
	info->main.dwarf = dwarf_begin_elf(info->main.file->elf, DWARF_C_READ, NULL);
	if (info->main.dwarf && info->supplement.file) {
		info->supplement.dwarf =
			dwarf_begin_elf(info->supplement.file->elf, DWARF_C_READ, NULL);
		dwarf_setalt(info->main.dwarf, info->supplement.dwarf);
	}
	return info->main.dwarf;
}

static void close_dwarf(struct debug_info *info)
{
	dwarf_end(g_steal_pointer(&info->main.dwarf));
	dwarf_end(g_steal_pointer(&info->supplement.dwarf));
	info->libdw_bytes = 0;
}

/* From the units' own DIEs, since clang writes no .debug_aranges and a link may mix compilers. */
static void index_units(struct debug_info *info)
{
	Dwarf *dwarf = open_dwarf(info);
	Dwarf_CU *handle = NULL;
	Dwarf_Die die;
	uint8_t type;

	while (dwarf_get_units(dwarf, handle, &handle, NULL, &type, &die, NULL) == 0) {
		/* A .dwo file can be opened only while naming. */
		if (type == DW_UT_skeleton)
			info->digestion = DIGESTION_IMPOSSIBLE;
		if (die.addr && die_index_ranges(&die, info->ranges, info->units->len)) {
			struct unit unit = {.die_offset = dwarf_dieoffset(&die)};

			g_array_append_val(info->units, unit);
		}
	}
	range_index_seal(info->ranges);
	close_dwarf(info);
}

static bool load_sources(struct debug_info *info, const struct debug_info_options *options)
{
	size_t max_bytes = options->max_inflated_bytes;

	return source_load(&info->main, options->file, max_bytes) &&
	       (!options->supplement || source_load(&info->supplement, options->supplement,
						    max_bytes - options->file->inflated_bytes));
}

struct debug_info *debug_info_new(const struct debug_info_options *options)
{
	struct debug_info *info = g_new0(struct debug_info, 1);

	info->functions = options->functions;
	info->max_cached_bytes = options->max_cached_bytes;
	info->units = g_array_new(false, false, sizeof(struct unit));
	info->ranges = range_index_new();
	info->scopes = scope_forest_new();
	if (load_sources(info, options))
		index_units(info);
	if (info->units->len)
		return info;
	debug_info_free(info);
	return NULL;
}

static void drop_scopes(struct debug_info *info)
{
	for (guint i = 0; i < info->units->len; i++)
		g_array_index(info->units, struct unit, i).is_read = false;
	scope_forest_free(info->scopes);
	info->scopes = scope_forest_new();
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	close_dwarf(info);
	scope_forest_free(info->scopes);
	line_cache_free(info->main.lines);
	line_cache_free(info->supplement.lines);
	g_array_unref(info->units);
	g_array_unref(info->ranges);
	g_free(info);
}

static size_t lines_bytes(const struct debug_info *info)
{
	return line_cache_bytes(info->main.lines) + line_cache_bytes(info->supplement.lines);
}

/* What a rest could drop. */
static size_t cached_bytes(const struct debug_info *info)
{
	return lines_bytes(info) + (is_digested(info) ? 0 : scope_forest_bytes(info->scopes));
}

void debug_info_rest(struct debug_info *info, size_t max_cached_bytes)
{
	close_dwarf(info);
	/* Without libdw, a line table is quickly read again. */
	if (cached_bytes(info) <= max_cached_bytes && !is_digested(info))
		return;
	line_cache_drop_tables(info->main.lines);
	line_cache_drop_tables(info->supplement.lines);
	if (!is_digested(info))
		drop_scopes(info);
}

size_t debug_info_bytes(const struct debug_info *info)
{
	return lines_bytes(info) + scope_forest_bytes(info->scopes) +
	       info->units->len * sizeof(struct unit) + info->ranges->len * sizeof(struct range);
}

/* @contents is the root of the unit's DIEs: @die itself, unless they are in a .dwo file. */
static bool open_unit(struct debug_info *info, const struct unit *unit, Dwarf_Die *die,
		      Dwarf_Die *contents)
{
	uint8_t type;

	if (!dwarf_offdie(open_dwarf(info), unit->die_offset, die) ||
	    dwarf_cu_info(die->cu, NULL, &type, NULL, contents, NULL, NULL, NULL) != 0)
		return false;
	if (type != DW_UT_skeleton || !contents->addr)
		*contents = *die;
	return true;
}

static bool read_unit(struct debug_info *info, struct unit *unit)
{
	Dwarf_Die die;
	Dwarf_Die contents;

	if (!open_unit(info, unit, &die, &contents))
		return false;
	unit->is_read = true;
	unit->scopes = scope_forest_add(info->scopes, &contents);
	unit->lines = line_cache_locate(info->main.lines, &die);
	info->libdw_bytes += LIBDW_BYTES_PER_UNIT;
	return true;
}

/* The file's number counts in the unit that holds the attribute, which dwz and LTO make another. */
static void describe_declaration(struct debug_info *info, const struct unit *unit, Dwarf_Die *die,
				 struct scope *scope)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die holder;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
	    index > UINT32_MAX ||
	    !dwarf_cu_die(attribute.cu, &holder, NULL, NULL, NULL, NULL, NULL, NULL))
		return;
	scope->decl_file = index;
	if (dwarf_cu_getdwarf(attribute.cu) == info->main.dwarf)
		scope->decl_lines = line_cache_locate(info->main.lines, &holder);
	else if (dwarf_cu_getdwarf(attribute.cu) == info->supplement.dwarf)
		scope->decl_lines = line_cache_locate(info->supplement.lines, &holder);
	else
		scope->decl_lines = unit->lines;
}

static void describe_scope(struct debug_info *info, const struct unit *unit, struct scope *scope)
{
	Dwarf_Die unit_die;
	Dwarf_Die contents;
	Dwarf_Die die;
	uint64_t die_offset = scope->die_offset;

	scope->is_described = true;
	scope->function = NULL;
	if (!open_unit(info, unit, &unit_die, &contents) ||
	    !dwarf_offdie(dwarf_cu_getdwarf(contents.cu), die_offset, &die))
		return;

	g_autofree char *name = die_name_new(&die, info->functions);

	scope->function = scope_forest_keep_name(info->scopes, name);
	describe_declaration(info, unit, &die, scope);
}

static void digest_unit(struct debug_info *info, struct unit *unit)
{
	if (!unit->is_read && !read_unit(info, unit))
		return;
	for (uint32_t i = 0; i < unit->scopes.n_scopes; i++) {
		struct scope *scope = scope_forest_at(info->scopes, unit->scopes.first_scope + i);

		if (!scope->is_described)
			describe_scope(info, unit, scope);
	}
}

/* From the last, so that libdw lists all the units at once and not among what is kept. */
static bool digest_units(struct debug_info *info, size_t max_bytes)
{
	gint64 deadline_us = g_get_monotonic_time() + DIGEST_MAX_US;

	for (guint i = info->units->len; i-- > 0;) {
		if (scope_forest_bytes(info->scopes) > max_bytes ||
		    g_get_monotonic_time() > deadline_us)
			return false;
		digest_unit(info, &g_array_index(info->units, struct unit, i));
		if (i % DIGEST_UNITS_AT_ONCE == 0)
			close_dwarf(info);
	}
	return true;
}

bool debug_info_digest(struct debug_info *info)
{
	const struct elf_section *dies = elf_file_section(info->main.file, die_sections[0]);
	const struct elf_section *lines = elf_file_section(info->main.file, ".debug_line");

	if (info->digestion == DIGESTION_IMPOSSIBLE || info->digestion == DIGESTION_DONE ||
	    !dies->inflated.left || dies->inflated.left > DIGEST_MAX_BYTES)
		return false;
	if (!is_digested(info) && !digest_units(info, dies->inflated.left)) {
		info->digestion = DIGESTION_IMPOSSIBLE;
		return true;
	}
	close_dwarf(info);
	for (size_t i = 0; i < G_N_ELEMENTS(die_sections); i++)
		elf_section_empty(elf_file_section(info->main.file, die_sections[i]));
	if (lines && lines->inflated.next)
		line_cache_stow(info->main.lines);
	info->digestion = DIGESTION_DONE;
	return true;
}

/* Every unit that defined an inline function claims the copy that was kept, which is the first. */
static struct unit *find_unit(struct debug_info *info, uint64_t elf_vaddr)
{
	const struct range *range = range_index_find(info->ranges, elf_vaddr);
	uint32_t first = UINT32_MAX;

	if (!range)
		return NULL;
	for (; range; range = range_index_next(info->ranges, range, elf_vaddr))
		first = MIN(first, range->value);

	struct unit *unit = &g_array_index(info->units, struct unit, first);

	if ((!unit->is_read || is_digested(info)) &&
	    cached_bytes(info) + info->libdw_bytes > info->max_cached_bytes)
		debug_info_rest(info, 0);
	return unit->is_read || read_unit(info, unit) ? unit : NULL;
}

size_t debug_info_find(struct debug_info *info, uint64_t elf_vaddr,
		       struct symbol_frame frames[WIRE_MAX_FRAMES])
{
	struct unit *unit = find_unit(info, elf_vaddr);
	struct symbol_frame frame = {0};
	size_t n_frames = 0;

	if (!unit)
		return 0;

	bool has_line = unit_lines_find(unit->lines, elf_vaddr, &frame.file, &frame.line);

	for (struct scope *scope = scope_forest_find(info->scopes, unit->scopes, elf_vaddr); scope;
	     scope = scope_forest_caller(info->scopes, scope)) {
		/* A chain that is too long loses its middle: the last frame is the real one. */
		if (n_frames < WIRE_MAX_FRAMES - 1 || !scope->caller) {
			if (!scope->is_described)
				describe_scope(info, unit, scope);
			frame.function = scope->function;
			frame.decl_file = unit_lines_file(scope->decl_lines, scope->decl_file);
			frames[n_frames++] = frame;
		}
		frame.line = scope->call_line;
		frame.file = scope->caller ? unit_lines_file(unit->lines, scope->call_file) : NULL;
	}
	if (n_frames == 0 && has_line)
		frames[n_frames++] = frame;
	return n_frames;
}

static bool is_inlined_function(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word how;

	return dwarf_tag(die) == DW_TAG_subprogram &&
	       dwarf_formudata(dwarf_attr(die, DW_AT_inline, &attribute), &how) == 0 &&
	       (how == DW_INL_inlined || how == DW_INL_declared_inlined);
}

/* Abstract instances stand at the top of a unit or in a namespace, so no function is entered. */
static void list_inlined_in(struct debug_info *info, Dwarf_Die *unit, gint64 deadline_us,
			    GHashTable *names)
{
	Dwarf_Die path[MAX_NAMESPACE_DEPTH];
	int depth = dwarf_child(unit, &path[0]) == 0 ? 0 : -1;

	while (depth >= 0 && g_get_monotonic_time() < deadline_us) {
		Dwarf_Die *die = &path[depth];
		char *name = is_inlined_function(die) ? die_name_new(die, info->functions) : NULL;

		if (name)
			g_hash_table_add(names, name);
		if (dwarf_tag(die) == DW_TAG_namespace && depth + 1 < MAX_NAMESPACE_DEPTH &&
		    dwarf_child(die, die + 1) == 0) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
			depth--;
	}
}

void debug_info_list_inlined(struct debug_info *info, gint64 deadline_us, GHashTable *names)
{
	Dwarf_Die die;
	Dwarf_Die contents;

	for (guint i = 0; i < info->units->len && g_get_monotonic_time() < deadline_us; i++) {
		if (info->libdw_bytes > info->max_cached_bytes)
			close_dwarf(info);
		if (open_unit(info, &g_array_index(info->units, struct unit, i), &die, &contents))
			list_inlined_in(info, &contents, deadline_us, names);
		info->libdw_bytes += LIBDW_BYTES_PER_UNIT;
	}
}
