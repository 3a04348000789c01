#include "daemon/capture/waits/facts.h"

#include "daemon/profile/hash.h"

G_STATIC_ASSERT(sizeof(struct wait_facts) == 5 * sizeof(uint64_t));

void wait_facts_assign(struct wait_facts *to, const struct wait_facts *from)
{
	struct wait_facts old = *to;

	*to = from ? *from : (struct wait_facts){0};
	text_ref(to->subject);
	if (to->symbol)
		site_ref(to->symbol);
	text_unref(old.subject);
	site_unref(old.symbol);
}

bool wait_facts_are_empty(const struct wait_facts *facts)
{
	return wait_facts_equal(facts, &(struct wait_facts){0});
}

guint wait_facts_hash(const void *data)
{
	const struct wait_facts *facts = data;
	uint64_t mixed = facts->address + facts->owner_addr * 3 + (uintptr_t)facts->subject +
			 ((uint64_t)facts->holder_tid << 20) + facts->flags;

	return hash_word(mixed);
}

gboolean wait_facts_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct wait_facts)) == 0;
}
