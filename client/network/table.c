/* profctl-network's network_require(). With it linked, the one in profd_client is left out. */
#include "client/network.h"

const struct network *network_require(GError **error G_GNUC_UNUSED)
{
	static const struct network network = {
		.serve = NULL,
	};

	return &network;
}
