#include "daemon/capture/waits/gather.h"

#include "daemon/capture/waits/descriptor.h"

#include <linux/futex.h>

/* The word after the count of waiters in glibc's struct new_sem. */
#define SEMAPHORE_PRIVATE 0
#define SEMAPHORE_SHARED 128

G_GNUC_PRINTF(2, 3)
static text_t *subject_new(const struct tracker *tracker, const char *format, ...)
{
	char text[64];
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return text_intern(tracker_texts(tracker), text);
}

static enum futex_shape futex_shape_of(const struct wait_context *wait)
{
	if (wait->owner_addr == wait->subject)
		return FUTEX_SHAPE_OWNED;
	if (wait->owner_addr && wait->expected == MUTEX_CONTENDED)
		return wait->absolute ? FUTEX_SHAPE_TIMED_MUTEX : FUTEX_SHAPE_MUTEX;
	if (wait->owner_addr)
		return FUTEX_SHAPE_WRITE_LOCKED;
	if (wait->words_after[0] > 0 && wait->words_after[0] <= FUTEX_TID_MASK &&
	    wait->words_after[1] == (wait->shared ? SEMAPHORE_SHARED : SEMAPHORE_PRIVATE))
		return FUTEX_SHAPE_SEMAPHORE;
	return FUTEX_SHAPE_NONE;
}

static void gather_futex(struct wait_facts *facts, const struct tracker *tracker,
			 const struct thread *thread, const struct wait_context *wait)
{
	const struct thread *joined = tracker_find_inner(tracker, thread->pid_ns, wait->expected);
	const struct thread *owner = tracker_find_inner(tracker, thread->pid_ns, wait->owner);

	facts->flags |= wait->timed ? WAIT_TIMED : 0;
	/* A join waits on the word that the kernel clears when that thread exits. */
	if (joined && joined->process == thread->process && joined->exit_futex == wait->subject) {
		facts->kind = LOCK_JOIN;
		facts->holder_tid = joined->tid;
		facts->subject = subject_new(tracker, "thread %u", joined->tid);
		return;
	}
	facts->kind = LOCK_FUTEX;
	facts->shape = futex_shape_of(wait);
	facts->address = wait->subject;
	facts->owner_addr = wait->owner_addr;
	/* A lock held across a fork names a thread of the parent, which will never free it. */
	if (owner && (wait->shared || owner->process == thread->process))
		facts->holder_tid = owner->tid;
	else if (wait->owner && !wait->shared)
		facts->flags |= WAIT_HOLDER_GONE;
}

static void gather_gil(struct wait_facts *facts, const struct tracker *tracker,
		       const struct thread *thread, const struct wait_context *wait)
{
	const struct thread *holder = tracker_find_inner(tracker, thread->pid_ns, wait->owner);

	facts->kind = LOCK_GIL;
	facts->flags |= WAIT_TIMED;
	facts->owner_addr = wait->owner_addr;
	/* A thread that has just taken it may still wait for the mutexes inside. */
	if (holder && holder != thread && holder->process == thread->process)
		facts->holder_tid = holder->tid;
}

static void gather_child(struct wait_facts *facts, const struct tracker *tracker,
			 const struct thread *thread, const struct wait_context *wait)
{
	bool names_one = wait->call == WAIT_CALL_CHILD && (int32_t)wait->subject > 0;
	const struct thread *child =
		names_one ? tracker_find_inner(tracker, thread->pid_ns, wait->subject) : NULL;

	facts->kind = LOCK_CHILD;
	if (child)
		facts->subject =
			subject_new(tracker, "PID %u (%s)", child->tid, child->process->comm);
	else if (wait->call == WAIT_CALL_VFORK)
		facts->subject = subject_new(tracker, "vfork");
	else
		facts->subject = subject_new(tracker, names_one ? "a child" : "any child");
}

static void gather_descriptor(struct wait_facts *facts, const struct tracker *tracker,
			      const struct record *record)
{
	if (!record->descriptor)
		return;

	const struct descriptor *descriptor = (const void *)record->descriptor->data;
	g_autofree char *text = descriptor_describe(descriptor);

	facts->kind = record->wait->call == WAIT_CALL_FILE_LOCK ? LOCK_FILE_LOCK
								: descriptor_kind(descriptor);
	facts->subject = text_intern(tracker_texts(tracker), text);
}

static void gather_poll(struct wait_facts *facts, const struct tracker *tracker,
			const struct wait_context *wait)
{
	unsigned int number = wait->subject;

	/* With no descriptors, these are just ways to sleep. */
	if (wait->call != WAIT_CALL_EPOLL && !number)
		return;
	facts->kind = LOCK_POLL;
	if (wait->call == WAIT_CALL_EPOLL)
		facts->subject = subject_new(tracker, SUBJECT_EPOLL " fd %u", number);
	else if (wait->call == WAIT_CALL_SELECT)
		facts->subject = subject_new(tracker, "descriptors below %u", number);
	else if (number == 1)
		facts->subject = subject_new(tracker, SUBJECT_ONE_DESCRIPTOR);
	else
		facts->subject = subject_new(tracker, "%u descriptors", number);
}

struct wait_facts wait_facts_gather(const struct tracker *tracker, const struct thread *thread,
				    const struct record *record)
{
	uint32_t flags = record->status->header.flags;
	struct wait_facts facts = {.owner_addr = record->held_owner_addr};

	if (record->status->header.type == RECORD_SAMPLE)
		return facts;
	facts.flags = (flags & RECORD_UNINTERRUPTIBLE ? WAIT_UNINTERRUPTIBLE : 0) |
		      (flags & RECORD_THROTTLED ? WAIT_THROTTLED : 0) |
		      (flags & RECORD_STOPPED ? WAIT_STOPPED : 0);
	/* A stopped thread still has the registers of the call that the signal interrupted. */
	switch (record->wait && !(flags & RECORD_STOPPED) ? record->wait->call : WAIT_CALL_NONE) {
	case WAIT_CALL_FUTEX:
	case WAIT_CALL_PI_FUTEX:
		gather_futex(&facts, tracker, thread, record->wait);
		break;
	case WAIT_CALL_GIL:
		gather_gil(&facts, tracker, thread, record->wait);
		break;
	case WAIT_CALL_DESCRIPTOR:
	case WAIT_CALL_FILE_LOCK:
		gather_descriptor(&facts, tracker, record);
		break;
	case WAIT_CALL_EPOLL:
	case WAIT_CALL_POLL:
	case WAIT_CALL_SELECT:
		gather_poll(&facts, tracker, record->wait);
		break;
	case WAIT_CALL_CHILD:
	case WAIT_CALL_VFORK:
		gather_child(&facts, tracker, thread, record->wait);
		break;
	default:
		break;
	}
	return facts;
}

/* Until a site has its name, any in the C library may be. */
bool site_may_be_spin_loop(struct site *leaf)
{
	const struct site_name *name = leaf->name;

	if (leaf->is_no_spin_loop)
		return false;
	if (!name)
		return g_str_has_prefix(leaf->module->name, "libc.") ||
		       g_str_has_prefix(leaf->module->name, "libpthread");
	leaf->is_no_spin_loop =
		g_strcmp0(name->frames[name->n_frames - 1].function, "pthread_spin_lock") != 0;
	return !leaf->is_no_spin_loop;
}
