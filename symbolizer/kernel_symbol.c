#include "symbolizer/kernel_symbol.h"

#include <glib.h>

/* The padding before a function. One byte before an interrupted first instruction lies there. */
#define PADDING_PREFIX "__pfx_"

bool kernel_symbol_parse(char *text, struct kernel_symbol *symbol)
{
	char *offset = strstr(text, "+0x"), *module = strstr(text, " [");

	if (!offset)
		return false;
	symbol->offset = strtoull(offset + 1, NULL, 16);
	symbol->module = g_str_has_prefix(text, "bpf_prog_") ? "bpf" : "kernel";
	if (module) {
		module += strlen(" [");
		module[strcspn(module, " ]")] = '\0';
		symbol->module = module;
	}
	/* The compiler's clones, such as f.isra.0 and f.cold, are still f. */
	text[1 + strcspn(text + 1, ".+")] = '\0';
	symbol->name =
		g_str_has_prefix(text, PADDING_PREFIX) ? text + strlen(PADDING_PREFIX) : text;
	return true;
}
