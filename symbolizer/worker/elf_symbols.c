#include "symbolizer/worker/elf_symbols.h"

#include "symbolizer/worker/arch.h"

enum {
	VERSION_IS_HIDDEN = 0x8000,
};

struct table {
	Elf_Data *symbols; /* may be NULL */
	struct cursor names;
	struct cursor versions; /* one half-word for each symbol, or none */
};

static struct table table_of_section(const struct elf_file *file, size_t index)
{
	if (index >= file->n_sections || file->sections[index].header.sh_link >= file->n_sections)
		return (struct table){0};

	const struct elf_section *section = &file->sections[index];

	return (struct table){
		.symbols = elf_getdata(section->handle, NULL),
		.names = elf_file_raw(file, &file->sections[section->header.sh_link]),
	};
}

static struct table table_of_type(const struct elf_file *file, uint32_t type)
{
	size_t index = 0;

	while (index < file->n_sections && file->sections[index].header.sh_type != type)
		index++;
	return table_of_section(file, index);
}

/* The last symbol ends the chain of the highest bucket. */
static uint64_t count_by_gnu_hash(const struct elf_file *file, struct cursor hash)
{
	uint32_t n_buckets = cursor_u32(&hash);
	uint32_t first_hashed = cursor_u32(&hash);
	uint32_t n_filter_words = cursor_u32(&hash);
	uint64_t last = 0;

	cursor_u32(&hash);
	cursor_take(&hash, gelf_fsize(file->elf, ELF_T_ADDR, n_filter_words, EV_CURRENT));
	for (uint32_t i = 0; i < n_buckets && hash.left; i++) {
		uint32_t first = cursor_u32(&hash);

		last = MAX(last, first);
	}
	if (last < first_hashed)
		return 0;
	cursor_take(&hash, (last - first_hashed) * sizeof(uint32_t));
	while (hash.left && !(cursor_u32(&hash) & 1))
		last++;
	return hash.failed ? 0 : last + 1;
}

/* For a file without section headers: the table as the dynamic linker finds it. */
static struct table table_of_dynamic_segment(const struct elf_file *file)
{
	uint64_t symbols_vaddr = elf_file_dynamic(file, DT_SYMTAB);
	uint64_t gnu_hash_vaddr = elf_file_dynamic(file, DT_GNU_HASH);
	uint64_t hash_vaddr = elf_file_dynamic(file, DT_HASH);
	struct cursor symbols = elf_file_at(file, symbols_vaddr);
	struct cursor n_chains = elf_file_at(file, hash_vaddr + sizeof(uint32_t));

	if (!symbols_vaddr || symbols.failed || !(hash_vaddr || gnu_hash_vaddr))
		return (struct table){0};

	uint64_t count = hash_vaddr ? cursor_u32(&n_chains)
				    : count_by_gnu_hash(file, elf_file_at(file, gnu_hash_vaddr));

	return (struct table){
		.symbols = elf_getdata_rawchunk(file->elf, symbols.next - file->image.next,
						gelf_fsize(file->elf, ELF_T_SYM, count, EV_CURRENT),
						ELF_T_SYM),
		.names = elf_file_at(file, elf_file_dynamic(file, DT_STRTAB)),
	};
}

static const char *symbol_name(const struct table *table, const GElf_Sym *symbol)
{
	struct cursor name = cursor_at(table->names, symbol->st_name);

	return cursor_string(&name);
}

static bool describe_symbol(const struct elf_file *file, const GElf_Sym *raw,
			    struct elf_symbol *symbol)
{
	const GElf_Shdr *section =
		raw->st_shndx < file->n_sections ? &file->sections[raw->st_shndx].header : NULL;
	uint8_t type = GELF_ST_TYPE(raw->st_info);

	symbol->elf_vaddr = raw->st_value;
	symbol->size = raw->st_size;
	symbol->end_vaddr = section ? section->sh_addr + section->sh_size : UINT64_MAX;
	symbol->binding = GELF_ST_BIND(raw->st_info);
	symbol->is_typed = type == STT_FUNC || type == STT_GNU_IFUNC;
	symbol->is_ifunc = type == STT_GNU_IFUNC;
	if (raw->st_shndx == SHN_UNDEF || raw->st_shndx == SHN_ABS)
		return false;
	return symbol->is_typed || (type == STT_NOTYPE && symbol->binding != STB_LOCAL && section &&
				    (section->sh_flags & SHF_EXECINSTR));
}

static bool read_table(const struct elf_file *file, struct table table, bool is_complete,
		       GArray *symbols)
{
	guint n_before = symbols->len;
	GElf_Sym raw;

	for (int i = 0; i < INT_MAX && gelf_getsym(table.symbols, i, &raw); i++) {
		struct elf_symbol symbol = {.is_complete = is_complete};
		uint16_t version = cursor_u16(&table.versions);

		if (!describe_symbol(file, &raw, &symbol))
			continue;
		symbol.name = symbol_name(&table, &raw);
		symbol.is_obsolete = (version & VERSION_IS_HIDDEN) ||
				     (strchr(symbol.name, '@') && !strstr(symbol.name, "@@"));
		if (*symbol.name)
			g_array_append_val(symbols, symbol);
	}
	return symbols->len > n_before;
}

bool elf_symbols_read_full(const struct elf_file *file, GArray *symbols)
{
	return read_table(file, table_of_type(file, SHT_SYMTAB), true, symbols);
}

bool elf_symbols_read_exports(const struct elf_file *file, GArray *symbols)
{
	struct table table = table_of_type(file, SHT_DYNSYM);
	uint64_t versions_vaddr = elf_file_dynamic(file, DT_VERSYM);

	if (!table.symbols)
		table = table_of_dynamic_segment(file);
	if (versions_vaddr)
		table.versions = elf_file_at(file, versions_vaddr);
	return read_table(file, table, false, symbols);
}

static void read_variables(struct table table, GArray *symbols)
{
	GElf_Sym raw;

	for (int i = 0; i < INT_MAX && gelf_getsym(table.symbols, i, &raw); i++) {
		struct elf_symbol symbol = {symbol_name(&table, &raw), raw.st_value, raw.st_size};

		if (GELF_ST_TYPE(raw.st_info) == STT_OBJECT && raw.st_shndx != SHN_UNDEF &&
		    raw.st_shndx != SHN_ABS && symbol.size && *symbol.name)
			g_array_append_val(symbols, symbol);
	}
}

void elf_symbols_read_variables(const struct elf_file *file, GArray *symbols)
{
	read_variables(table_of_type(file, SHT_SYMTAB), symbols);
	read_variables(table_of_type(file, SHT_DYNSYM), symbols);
}

static void read_relocations(const struct elf_file *file, const struct elf_section *section,
			     GHashTable *slots)
{
	struct table table = table_of_section(file, section->header.sh_link);
	Elf_Data *data = elf_getdata(section->handle, NULL);
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; i < INT_MAX && gelf_getrela(data, i, &relocation); i++) {
		struct got_slot *slot = g_hash_table_lookup(slots, &relocation.r_offset);

		if (!slot)
			continue;
		if (arch_is_ifunc_relocation(GELF_R_TYPE(relocation.r_info)))
			slot->resolver_vaddr = relocation.r_addend;
		else if (gelf_getsym(table.symbols, GELF_R_SYM(relocation.r_info), &symbol) &&
			 *symbol_name(&table, &symbol))
			slot->name = symbol_name(&table, &symbol);
	}
}

void elf_symbols_read_slots(const struct elf_file *file, GHashTable *slots)
{
	for (size_t i = 0; i < file->n_sections; i++) {
		const struct elf_section *section = &file->sections[i];

		if (section->header.sh_type == SHT_RELA && (section->header.sh_flags & SHF_ALLOC))
			read_relocations(file, section, slots);
	}
}
