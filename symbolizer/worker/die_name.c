#include "symbolizer/worker/die_name.h"

#include "symbolizer/worker/function_name.h"

#include <dwarf.h>

enum {
	MAX_REFERENCES = 16,
	MAX_NESTING = 32,
};

static const char *read_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *mangled_name(Dwarf_Die *die)
{
	const char *name =
		read_string(die, DW_AT_linkage_name) ?: read_string(die, DW_AT_MIPS_linkage_name);

	return name && function_name_is_mangled(name) ? name : NULL;
}

/* The DIE that stands where the source declares the function. */
static Dwarf_Die find_declaration(Dwarf_Die die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute)
					       ?: dwarf_attr(&die, DW_AT_specification, &attribute),
				       &origin))
			break;
		die = origin;
	}
	return die;
}

/* DIEs have no link to their parent, but a subtree is contiguous. */
static bool descend_towards(Dwarf_Die *die, const Dwarf_Die *target)
{
	Dwarf_Die next;

	if (dwarf_child(die, &next) != 0)
		return false;
	do
		*die = next;
	while (dwarf_siblingof(die, &next) == 0 && next.addr <= target->addr);
	return die->addr < target->addr;
}

static void append_qualifier(GString *name, Dwarf_Die *scope, const char *member)
{
	const char *own_name = read_string(scope, DW_AT_name);
	int tag = dwarf_tag(scope);

	if (tag == DW_TAG_subprogram && mangled_name(scope)) {
		g_autofree char *function = function_name_new(mangled_name(scope));

		g_string_assign(name, function);
	} else if (own_name) {
		g_string_append(name, own_name);
	} else if (tag == DW_TAG_namespace) {
		g_string_append(name, "(anonymous namespace)");
	} else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) {
		g_string_append(name, g_str_has_prefix(member, "operator()") ? "{lambda}"
									     : "{unnamed type}");
	} else {
		return;
	}
	g_string_append(name, "::");
}

/* gcc gives no mangled name to a function with internal linkage. */
static char *qualify(Dwarf_Die *die, const char *member)
{
	Dwarf_Die declaration = find_declaration(*die);
	g_autoptr(GString) name = g_string_new(NULL);
	Dwarf_Die scope;

	if (dwarf_diecu(&declaration, &scope, NULL, NULL))
		for (int i = 0; i < MAX_NESTING && descend_towards(&scope, &declaration); i++)
			append_qualifier(name, &scope, member);
	g_string_append(name, member);
	function_name_shorten(name);
	return g_strdup(name->str);
}

static bool is_in_c_unit(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL));

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == DW_LANG_Mips_Assembler;
}

char *die_name_new(Dwarf_Die *die, const struct function_table *functions)
{
	const char *mangled = mangled_name(die);
	const char *name = read_string(die, DW_AT_name);

	if (mangled)
		return function_name_new(mangled);
	if (!name || !*name)
		return NULL;
	if (is_in_c_unit(die))
		return function_name_new(function_table_public_name(functions, name));
	return qualify(die, name);
}
