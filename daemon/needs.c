#include "daemon/needs.h"

#include <glib.h>

#define VERSION(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

static unsigned long version_parse(const char *text)
{
	unsigned long parts[3] = {0};
	char *end;

	for (int i = 0; i < 3; i++, text = end + 1) {
		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
	}
	return VERSION(parts[0], parts[1], MIN(parts[2], 999));
}

bool needs_accept_kernel(const char *release, const char *version)
{
	const char *debian = strstr(version, "Debian ");
	unsigned long number = version_parse(release);

	if (debian && version_parse(debian + strlen("Debian ")) / 1000 == number / 1000)
		number = version_parse(debian + strlen("Debian "));
	/* Before it, bpf_probe_read_user() in an interrupt can deadlock with hardened usercopy. */
	return number >= version_parse(NEEDS_OLDEST_KERNEL);
}
