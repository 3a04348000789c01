/* uninterruptible: threads in state D, where the kernel waits for a device, a server or a lock. */
#include "daemon/summary/findings/phrases.h"

#define LONG_WAIT_NS NS_PER_S
#define CRITICAL_WAIT_NS (10 * NS_PER_S)
#define MIN_TOTAL_NS (500 * NS_PER_MS)
#define MIN_PERCENT 20.0

static uint64_t uninterruptible_key(const struct view *view, const struct profile_entry *entry)
{
	uint32_t flags = entry->wait.flags & (WAIT_UNINTERRUPTIBLE | WAIT_STOPPED);

	return flags == WAIT_UNINTERRUPTIBLE ? suspect_program_key(view, entry) : 0;
}

/* "fsync from flush, on file@/db/log (kernel: folio_wait_bit)". */
static const char *say_site(struct inquiry *inquiry, const struct profile_entry *entry)
{
	struct sample sample = view_sample(inquiry->view, entry);
	json_auto_t *wait = json_object();

	view_put_wait(inquiry->view, wait, &sample);

	const char *site = json_string_value(json_object_get(wait, "wait_site"));

	return say(inquiry, "%s%s%s", say_call(inquiry, entry),
		   entry->wait.lock ? say(inquiry, ", on %s", say_lock(inquiry, entry->wait.lock))
				    : "",
		   site ? say(inquiry, " (kernel: %s)", say_name(inquiry, site)) : "");
}

static void report_ongoing(struct inquiry *inquiry, const struct suspect *program,
			   const struct profile_entry *longest)
{
	const char *text =
		say(inquiry,
		    "%s of %s %s in an uninterruptible wait (state D), %sfor %s so far, in %s.",
		    say_count(inquiry, program->now->len, "thread", "threads"),
		    say_program(inquiry, program), program->now->len == 1 ? "is" : "are",
		    program->now->len == 1 ? "" : "the longest ", say_waited(inquiry, longest),
		    say_site(inquiry, longest));

	finding_add(inquiry, longest->ns >= CRITICAL_WAIT_NS ? SEVERITY_CRITICAL : SEVERITY_WARNING,
		    longest->thread, text,
		    say_stacks_command(inquiry, longest->thread, program->several_processes,
				       "--state blocked --section paths"));
}

static void report_share(struct inquiry *inquiry, const struct suspect *program)
{
	uint32_t thread = program->heaviest->thread;
	const char *text =
		say(inquiry,
		    "%s of %s spent %.0f%% of the time (%s) in uninterruptible waits "
		    "(state D), such as in %s.",
		    say_threads(inquiry, program), say_program(inquiry, program),
		    suspect_percent(program), say_weight(inquiry, times_total(&program->times)),
		    say_site(inquiry, program->heaviest));

	finding_add(inquiry, SEVERITY_WARNING, thread, text,
		    say_report_command(inquiry, thread, program->several_processes,
				       "--state blocked --section locks,paths"));
}

void find_uninterruptible(struct inquiry *inquiry)
{
	g_autoptr(GPtrArray) programs = suspects_gather(inquiry->view, uninterruptible_key);

	for (guint i = 0; i < programs->len; i++) {
		const struct suspect *program = programs->pdata[i];
		const struct profile_entry *longest = suspect_waiting_for(program, LONG_WAIT_NS);

		if (longest)
			report_ongoing(inquiry, program, longest);
		else if (inquiry_is_enough(inquiry, times_total(&program->times), MIN_TOTAL_NS) &&
			 suspect_percent(program) >= MIN_PERCENT)
			report_share(inquiry, program);
	}
}
