#include "daemon/capture/kernel/feed.h"

#include "daemon/capture/kernel/notices.h"
#include "daemon/capture/kernel/ring.h"

#include <sys/epoll.h>
#include <sys/sysmacros.h>

#define N_RINGS 3
#define CACHE_LINE_BYTES 64
#define PREFETCHED_BYTES (8 << 10)

struct feed {
	struct timers *timers;
	struct ring *rings[N_RINGS];
	GByteArray *notices;
	GArray *items;
};

struct item {
	uint64_t time_ns;
	const void *data;
	uint32_t record_size; /* 0 for a perf notice */
};

/* The layouts of linux/perf_event.h, which gives them only as comments. */
struct mmap2_notice {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t addr, length, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

struct task_notice {
	struct perf_event_header header;
	uint32_t pid, parent_pid; /* a COMM notice has the first alone */
};

struct pair_notice {
	struct perf_event_header header;
	uint64_t first; /* LOST: an id; KSYMBOL: an address */
	union {
		uint64_t lost;
		uint32_t length;
	};
};

struct feed *feed_new(struct profd_bpf *bpf, struct timers *timers, int epoll_fd, GError **error)
{
	const struct bpf_map *maps[N_RINGS] = {bpf->maps.events, bpf->maps.observations,
					       bpf->maps.samples};
	/* Edge-triggered, or any unread record would end the wait. */
	struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
	struct feed *feed = g_new0(struct feed, 1);

	feed->timers = timers;
	feed->notices = g_byte_array_new();
	feed->items = g_array_new(false, false, sizeof(struct item));
	for (int i = 0; i < N_RINGS; i++) {
		feed->rings[i] = ring_new(maps[i], error);
		if (!feed->rings[i]) {
			feed_free(feed);
			return NULL;
		}
		epoll_ctl(epoll_fd, EPOLL_CTL_ADD, bpf_map__fd(maps[i]), &interest);
	}
	return feed;
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	for (int i = 0; i < N_RINGS; i++)
		ring_free(feed->rings[i]);
	g_byte_array_unref(feed->notices);
	g_array_unref(feed->items);
	g_free(feed);
}

/* Tasks outside the daemon's namespace have PID 0, and those already reaped -1. */
static bool pid_is_ours(uint32_t pid)
{
	return (int32_t)pid > 0;
}

static void dispatch_mapping(const struct mmap2_notice *notice,
			     const struct feed_handlers *handlers, void *context)
{
	struct mapping_notice mapping = {
		.time_ns = notice_time_ns(&notice->header),
		.pid = notice->pid,
		.start_addr = notice->addr,
		.end_addr = notice->addr + notice->length,
		.file_offset = notice->file_offset,
		.device = makedev(notice->major, notice->minor),
		.inode = notice->inode,
		.path = notice->path,
	};

	handlers->mapped(context, &mapping);
}

static void dispatch_notice(const struct perf_event_header *notice,
			    const struct feed_handlers *handlers, void *context)
{
	const struct task_notice *task = (const void *)notice;
	const struct pair_notice *pair = (const void *)notice;

	switch (notice->type) {
	case PERF_RECORD_MMAP2:
		if (pid_is_ours(task->pid))
			dispatch_mapping((const void *)notice, handlers, context);
		break;
	case PERF_RECORD_FORK:
		if (pid_is_ours(task->pid) && task->pid != task->parent_pid)
			handlers->forked(context, task->parent_pid, task->pid);
		break;
	case PERF_RECORD_COMM:
		if (pid_is_ours(task->pid) && (notice->misc & PERF_RECORD_MISC_COMM_EXEC))
			handlers->image_replaced(context, task->pid);
		break;
	case PERF_RECORD_LOST:
		handlers->notices_lost(context, pair->lost);
		break;
	case PERF_RECORD_KSYMBOL:
		handlers->kernel_code_changed(context, pair->first, pair->first + pair->length);
		break;
	default:
		break;
	}
}

static int item_compare(const void *a, const void *b)
{
	const struct item *left = a, *right = b;

	return (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns);
}

/* Returns the time from which notices may be missing, or UINT64_MAX. */
static uint64_t feed_collect(struct feed *feed, uint64_t until_ns)
{
	uint64_t missing_since_ns = timers_read_notices(feed->timers, until_ns, feed->notices);

	for (size_t at = 0; at < feed->notices->len;) {
		const struct perf_event_header *notice = (const void *)(feed->notices->data + at);
		struct item item = {notice_time_ns(notice), notice, 0};

		g_array_append_val(feed->items, item);
		at += notice->size;
	}
	for (int i = 0; i < N_RINGS; i++) {
		const struct record_header *record;
		uint32_t size;

		while ((record = ring_next(feed->rings[i], until_ns, &size))) {
			struct item item = {record->time_ns, record, size};

			g_array_append_val(feed->items, item);
		}
	}
	g_array_sort(feed->items, item_compare);
	return missing_since_ns;
}

/* A record has left the caches by now, and unwinding would miss them at every frame. */
static void item_prefetch(const struct item *item)
{
	for (size_t at = 0; at < MIN(item->record_size, PREFETCHED_BYTES); at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)item->data + at);
}

void feed_drain(struct feed *feed, uint64_t until_ns, const struct feed_handlers *handlers,
		void *context)
{
	uint64_t missing_since_ns = feed_collect(feed, until_ns);
	bool in_gap = false;

	for (size_t i = 0; i < feed->items->len; i++) {
		const struct item *item = &g_array_index(feed->items, struct item, i);

		if (i + 1 < feed->items->len)
			item_prefetch(item + 1);
		if (!in_gap && item->time_ns > missing_since_ns) {
			in_gap = true;
			handlers->notices_lost(context, 0);
		}
		if (item->record_size)
			handlers->record(context, item->data, item->record_size);
		else
			dispatch_notice(item->data, handlers, context);
	}
	/* What was learnt during a gap may have been overtaken by a notice that was lost. */
	if (missing_since_ns != UINT64_MAX)
		handlers->notices_lost(context, 0);
	for (int i = 0; i < N_RINGS; i++)
		ring_release(feed->rings[i]);
	g_array_set_size(feed->items, 0);
	g_byte_array_set_size(feed->notices, 0);
}
