#include "daemon/capture/user_pools.h"

#include "daemon/capture/mailbox.h"

struct user_pools {
	GHashTable *by_uid;
	int threads_per_user;
};

struct user_pool {
	GThreadPool *threads;
	unsigned int n_holds;
};

static void user_pool_free(void *data)
{
	struct user_pool *pool = data;

	g_thread_pool_free(pool->threads, false, false);
	g_free(pool);
}

struct user_pools *user_pools_new(int threads_per_user)
{
	struct user_pools pools = {g_hash_table_new_full(NULL, NULL, NULL, user_pool_free),
				   threads_per_user};

	return g_memdup2(&pools, sizeof(pools));
}

void user_pools_free(struct user_pools *pools)
{
	if (!pools)
		return;
	g_hash_table_unref(pools->by_uid);
	g_free(pools);
}

static struct user_pool *user_pools_find(const struct user_pools *pools, uid_t uid)
{
	return g_hash_table_lookup(pools->by_uid, GUINT_TO_POINTER(uid));
}

void user_pools_hold(struct user_pools *pools, uid_t uid)
{
	struct user_pool *pool = user_pools_find(pools, uid);

	if (!pool) {
		pool = g_new0(struct user_pool, 1);
		pool->threads = job_pool_new(pools->threads_per_user);
		g_hash_table_insert(pools->by_uid, GUINT_TO_POINTER(uid), pool);
	}
	pool->n_holds++;
}

void user_pools_release(struct user_pools *pools, uid_t uid)
{
	if (--user_pools_find(pools, uid)->n_holds == 0)
		g_hash_table_remove(pools->by_uid, GUINT_TO_POINTER(uid));
}

unsigned int user_pools_count_holds(const struct user_pools *pools, uid_t uid)
{
	const struct user_pool *pool = user_pools_find(pools, uid);

	return pool ? pool->n_holds : 0;
}

GThreadPool *user_pools_get(const struct user_pools *pools, uid_t uid)
{
	return user_pools_find(pools, uid)->threads;
}
