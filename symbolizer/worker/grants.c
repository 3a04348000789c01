#include "symbolizer/worker/grants.h"

struct channel grants_channel(void)
{
	return (struct channel){.fd = WIRE_WORKER_FD, .interrupt_fd = -1, .accepts_fds = true};
}

int grants_open(enum wire_place place, const char *name)
{
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_auto(message) grant = MESSAGE_INIT;
	struct channel channel = grants_channel();

	if (strlen(name) >= PATH_MAX)
		return -1;
	payload_add_u32(payload, place);
	payload_add_string(payload, name);

	struct message request = message_borrow(WIRE_OPEN, payload, -1);

	if (!channel_send(&channel, &request, NULL) || !channel_receive(&channel, &grant, NULL))
		return -1;
	return g_steal_fd(&grant.fd);
}
