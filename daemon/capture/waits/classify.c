#include "daemon/capture/waits/classify.h"

/* Offsets of the futexes within glibc's barrier, rwlock and condition. */
#define BARRIER_ROUND 4
#define RWLOCK_PHASE 8
#define CONDITION_SIGNALS 40 /* 32 since glibc 2.41 */

void path_clues_add(struct path_clues *clues, const struct module *module, const char *function,
		    const struct wait_rule *rule)
{
	/* A signal handler may run, and wait, on top of a primitive. */
	if (module != clues->module)
		clues->primitive = NULL;
	clues->module = module;
	if (rule && rule->is_primitive) {
		clues->primitive = rule;
	} else if (rule) {
		clues->program = rule;
		clues->program_function = function;
	}
}

bool path_clues_extend(struct path_clues *clues, const struct path_clues *callee)
{
	bool differs = callee->module != clues->module || callee->primitive || callee->program;

	path_clues_add(clues, callee->module, NULL, callee->primitive);
	path_clues_add(clues, callee->module, callee->program_function, callee->program);
	return differs;
}

static bool path_is_in_glibc(const struct path_clues *clues)
{
	return clues->module && (g_str_has_prefix(clues->module->name, "libc.so.6") ||
				 g_str_has_prefix(clues->module->name, "libpthread"));
}

static enum lock_kind futex_kind(const struct wait_facts *facts, const struct path_clues *clues)
{
	enum lock_kind kind = clues->primitive ? clues->primitive->kind : LOCK_FUTEX;

	/* A condition's waiter takes the mutex again before it returns. */
	if (kind == LOCK_CONDITION &&
	    (facts->shape == FUTEX_SHAPE_MUTEX || facts->shape == FUTEX_SHAPE_OWNED))
		return LOCK_MUTEX;
	/* In a stripped glibc these two are reached by a jump, into functions without a name. */
	if (kind == LOCK_FUTEX && path_is_in_glibc(clues) && !clues->program) {
		if (facts->shape == FUTEX_SHAPE_OWNED)
			return LOCK_MUTEX;
		if (facts->shape == FUTEX_SHAPE_SEMAPHORE)
			return LOCK_SEMAPHORE;
	}
	return kind;
}

static bool owner_is_meaningful(enum lock_kind kind, enum futex_shape shape)
{
	if (kind == LOCK_RWLOCK)
		return shape == FUTEX_SHAPE_WRITE_LOCKED;
	return kind == LOCK_MUTEX &&
	       (shape == FUTEX_SHAPE_MUTEX || shape == FUTEX_SHAPE_TIMED_MUTEX ||
		shape == FUTEX_SHAPE_OWNED);
}

/* The start of the primitive that a futex is part of, so that all its waiters name one address. */
static uint64_t primitive_address(enum lock_kind kind, const struct wait_facts *facts)
{
	uint64_t aligned = facts->address & ~UINT64_C(7);

	if (kind == LOCK_BARRIER)
		return facts->address - BARRIER_ROUND;
	/* Readers who give way to a writer wait on the first word, which has no known shape. */
	if (kind == LOCK_RWLOCK)
		return facts->owner_addr || aligned != facts->address ? aligned - RWLOCK_PHASE
								      : aligned;
	/* A condition has two futexes side by side, at an offset that varies with glibc. */
	return kind == LOCK_CONDITION ? aligned : facts->address;
}

static void classify_futex(struct verdict *verdict, const struct wait_facts *facts,
			   const struct path_clues *clues)
{
	verdict->kind = futex_kind(facts, clues);
	verdict->address = primitive_address(verdict->kind, facts);
	verdict->futex_offset = facts->address - verdict->address +
				(verdict->kind == LOCK_CONDITION ? CONDITION_SIGNALS : 0);
	if (!owner_is_meaningful(verdict->kind, facts->shape)) {
		verdict->holder_tid = 0;
		verdict->flags &= ~WAIT_HOLDER_GONE;
	}
}

/* The program's own lock replaces whatever it is built from, unless that is a lock of its kind. */
static void classify_by_program(struct verdict *verdict, const struct path_clues *clues)
{
	const struct wait_rule *rule = clues->program;
	bool futex_is_lock = verdict->kind == rule->kind ||
			     (verdict->kind == LOCK_FUTEX && rule->kind != LOCK_OTHER);

	if (verdict->kind != rule->kind) {
		verdict->holder_tid = 0;
		verdict->flags &= ~WAIT_HOLDER_GONE;
	}
	verdict->kind = rule->kind;
	verdict->name = rule->name;
	if (futex_is_lock && verdict->address)
		return;
	verdict->address = 0;
	verdict->name = rule->name ? rule->name : clues->program_function;
	verdict->shared = true;
}

static bool kind_is_exclusive(enum lock_kind kind)
{
	return kind == LOCK_MUTEX || kind == LOCK_RWLOCK || kind == LOCK_SPINLOCK ||
	       kind == LOCK_OTHER || kind == LOCK_FILE_LOCK || kind == LOCK_GIL;
}

static struct verdict classify_running(const struct wait_facts *facts,
				       const struct path_clues *clues)
{
	struct verdict verdict = {STATE_RUNNING};

	if (clues->primitive && clues->primitive->kind == LOCK_SPINLOCK)
		verdict = (struct verdict){STATE_SPINNING, LOCK_SPINLOCK, facts->address};
	if (clues->program && clues->program->kind == LOCK_SPINLOCK) {
		verdict.state = STATE_SPINNING;
		classify_by_program(&verdict, clues);
	}
	verdict.flags = verdict.state == STATE_SPINNING ? WAIT_STUCK : 0;
	return verdict;
}

struct verdict wait_classify(enum sched_state state, const struct wait_facts *facts,
			     const struct path_clues *clues)
{
	if (state == SCHED_STATE_RUNNING)
		return classify_running(facts, clues);
	if (state == SCHED_STATE_RUNNABLE)
		return (struct verdict){STATE_RUNNABLE, .flags = facts->flags};

	struct verdict verdict = {
		.kind = facts->kind,
		.name = facts->subject,
		.shared = facts->kind == LOCK_FILE_LOCK,
		.holder_tid = facts->holder_tid,
		.flags = facts->flags,
	};
	/* Stopped, or in a page fault, a thread is not waiting for what its callers want. */
	bool by_program = clues->program && facts->kind != LOCK_GIL &&
			  !(facts->flags & (WAIT_STOPPED | WAIT_UNINTERRUPTIBLE));
	bool idle = by_program && clues->program->kind == LOCK_NONE;

	if (facts->kind == LOCK_FUTEX)
		classify_futex(&verdict, facts, clues);
	if (facts->kind == LOCK_GIL)
		verdict.address = facts->owner_addr;
	if (by_program && !idle)
		classify_by_program(&verdict, clues);
	if (!idle && (kind_is_exclusive(verdict.kind) || (facts->flags & WAIT_UNINTERRUPTIBLE)))
		verdict.flags |= WAIT_STUCK;
	verdict.state = lock_kind_is_primitive(verdict.kind) ? STATE_WAITING : STATE_BLOCKED;
	return verdict;
}
