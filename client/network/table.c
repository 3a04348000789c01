/* profctl-network's network_require(). With it linked, the one in profd_source is left out. */
#include "client/fleet/ask.h"
#include "client/fleet/push.h"
#include "client/serve/serve.h"
#include "client/source/network.h"

const struct network *network_require(GError **error G_GNUC_UNUSED)
{
	static const struct network network = {
		.push = push_run,
		.serve = serve_run,
		.ask_fleet_profile = fleet_ask_profile,
		.ask_fleet_hosts = fleet_ask_hosts,
	};

	return &network;
}
