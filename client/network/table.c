/* profctl-network's network_require(). With it linked, the one in profd_client is left out. */
#include "client/fleet/push.h"
#include "client/network.h"
#include "client/serve/serve.h"

const struct network *network_require(GError **error G_GNUC_UNUSED)
{
	static const struct network network = {
		.push = push_run,
		.serve = serve_run,
	};

	return &network;
}
