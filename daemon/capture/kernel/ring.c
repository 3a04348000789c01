/* The layout is that of the kernel's Documentation/bpf/ringbuf.rst. */
#include "daemon/capture/kernel/ring.h"

#include "daemon/capture/capture.h"

#include <errno.h>
#include <sys/mman.h>

/* A record is busy for as long as a memcpy() takes. */
#define BUSY_SPINS 20000

struct ring {
	size_t bytes;
	uint64_t *consumer; /* one page */
	uint64_t *producer; /* one page, then the data twice over, so that no record wraps */
	uint64_t position;
};

struct ring *ring_new(const struct bpf_map *map, GError **error)
{
	struct ring *ring = g_new0(struct ring, 1);
	int fd = bpf_map__fd(map);

	ring->bytes = bpf_map__max_entries(map);
	ring->consumer = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ring->producer =
		mmap(NULL, PAGE_BYTES + 2 * ring->bytes, PROT_READ, MAP_SHARED, fd, PAGE_BYTES);
	if (ring->consumer == MAP_FAILED || ring->producer == MAP_FAILED) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "mapping the BPF ring %s: %s; allow profd more memory",
			    bpf_map__name(map), g_strerror(errno));
		ring_free(ring);
		return NULL;
	}
	return ring;
}

void ring_free(struct ring *ring)
{
	if (!ring)
		return;
	if (ring->consumer != MAP_FAILED)
		munmap(ring->consumer, PAGE_BYTES);
	if (ring->producer != MAP_FAILED)
		munmap(ring->producer, PAGE_BYTES + 2 * ring->bytes);
	g_free(ring);
}

const struct record_header *ring_next(struct ring *ring, uint64_t until_ns, uint32_t *size)
{
	if (ring->position == __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE))
		return NULL;

	const char *slot = (char *)ring->producer + PAGE_BYTES + ring->position % ring->bytes;
	const struct record_header *header = (const void *)(slot + BPF_RINGBUF_HDR_SZ);
	uint32_t length = BPF_RINGBUF_BUSY_BIT;

	/* Earlier records may lie behind a busy one, so it is worth a moment's wait. */
	for (int i = 0; i < BUSY_SPINS && (length & BPF_RINGBUF_BUSY_BIT); i++)
		length = __atomic_load_n((const uint32_t *)slot, __ATOMIC_ACQUIRE);
	if ((length & BPF_RINGBUF_BUSY_BIT) || header->time_ns > until_ns)
		return NULL;
	ring->position += BPF_RINGBUF_HDR_SZ + ((length + 7) & ~7U);
	*size = length;
	return header;
}

void ring_release(struct ring *ring)
{
	__atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}
