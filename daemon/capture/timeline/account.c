#include "daemon/capture/timeline/account.h"

#include "daemon/capture/clock.h"

#include <glib.h>

/* A period that begins inside a span takes a proportional share of it, so they are kept short. */
#define SPAN_NS (250 * NS_PER_MS)

static struct account_totals totals_of(const struct thread_status *status)
{
	return (struct account_totals){status->running_ns, status->runnable_ns, status->sweeps,
				       status->lost};
}

void account_begin(struct account *account, const struct thread_status *status)
{
	*account = (struct account){
		.since_ns = status->header.time_ns,
		.until_ns = status->header.time_ns,
		.read = totals_of(status),
		.credited = totals_of(status),
		.sleeps = status->sleeps,
		.state = status->state,
	};
}

/*
 * The kernel adds to a running thread's account at each tick, and to a runnable one's only when it
 * gets the CPU. So what does not fit in a span is carried to the next, and time awake that is in
 * neither account, stolen time included, counts as runnable.
 */
void account_flush(struct account *account, const struct span_sink *sink)
{
	struct account_totals *read = &account->read, *credited = &account->credited;
	uint64_t length_ns = account->until_ns - account->since_ns;
	struct span span = {.until_ns = account->until_ns};

	if (!length_ns)
		return;
	span.running_ns = MIN(sub_or_zero(read->running_ns, credited->running_ns), length_ns);
	span.runnable_ns = MAX(sub_or_zero(read->runnable_ns, credited->runnable_ns),
			       sub_or_zero(account->awake_ns, span.running_ns));
	span.runnable_ns = MIN(span.runnable_ns, length_ns - span.running_ns);
	span.blocked_ns = length_ns - span.running_ns - span.runnable_ns;
	span.sweeps = sub_or_zero(read->sweeps, credited->sweeps);
	span.lost = sub_or_zero(read->lost, credited->lost);

	credited->running_ns += span.running_ns;
	credited->runnable_ns += span.runnable_ns;
	credited->sweeps += span.sweeps;
	credited->lost += span.lost;
	if (account->state != SCHED_STATE_RUNNABLE)
		credited->runnable_ns = MIN(credited->runnable_ns, read->runnable_ns);
	account->since_ns = account->until_ns;
	account->awake_ns = 0;
	sink->add(sink->data, &span);
}

/* Sweeps found the thread where it was up to @status's still_until_ns: that is a span by itself. */
static void account_add_sleep(struct account *account, const struct thread_status *status,
			      const struct span_sink *sink)
{
	struct span span = {.until_ns = status->still_until_ns};

	account_flush(account, sink);
	span.blocked_ns = span.until_ns - account->until_ns;
	span.sweeps = sub_or_zero(status->sweeps, account->credited.sweeps + 1);
	account->credited.sweeps += span.sweeps;
	account->since_ns = account->until_ns = span.until_ns;
	sink->add(sink->data, &span);
}

void account_advance(struct account *account, const struct thread_status *status,
		     const struct span_sink *sink)
{
	if (status->header.time_ns <= account->until_ns)
		return;
	if (account->state == SCHED_STATE_BLOCKED &&
	    status->still_until_ns > account->until_ns + SPAN_NS &&
	    status->still_until_ns <= status->header.time_ns)
		account_add_sleep(account, status, sink);
	if (account->state != SCHED_STATE_BLOCKED && status->sleeps == account->sleeps)
		account->awake_ns += status->header.time_ns - account->until_ns;
	account->until_ns = status->header.time_ns;
	account->read = totals_of(status);
	account->sleeps = status->sleeps;
	account->state = status->state;
	if (account->until_ns - account->since_ns >= SPAN_NS && status->header.type != RECORD_EXIT)
		account_flush(account, sink);
}

void account_settle(struct account *account, const struct thread_status *status)
{
	uint64_t owed_ns = sub_or_zero(status->running_ns, account->credited.running_ns) +
			   sub_or_zero(status->runnable_ns, account->credited.runnable_ns);

	account->read = totals_of(status);
	account->until_ns = MAX(account->until_ns, account->since_ns + owed_ns);
}
