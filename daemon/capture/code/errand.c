#include "daemon/capture/code/errand.h"

#define THREADS_PER_USER 3
#define MAX_ERRANDS_PER_USER 8192

void errands_init(struct errands *errands, const struct code_context *context)
{
	*errands = (struct errands){context, user_pools_new(THREADS_PER_USER)};
}

void errands_clear(struct errands *errands)
{
	g_clear_pointer(&errands->pools, user_pools_free);
}

bool errands_have_room(const struct errands *errands, uid_t uid)
{
	return user_pools_count_holds(errands->pools, uid) < MAX_ERRANDS_PER_USER;
}

void errand_start(struct errand *errand)
{
	const struct errands *errands = errand->errands;

	user_pools_hold(errands->pools, errand->target.uid);
	job_start(&errand->job, user_pools_get(errands->pools, errand->target.uid),
		  errands->context->mailbox);
}

void errand_free(struct errand *errand)
{
	user_pools_release(errand->errands->pools, errand->target.uid);
	g_free(errand);
}
