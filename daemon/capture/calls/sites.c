#include "daemon/capture/calls/sites.h"

#include "bpf/calls_shared.h"
#include "calls.skel.h"
#include "daemon/capture/capture.h"

#include <bpf/bpf.h>

G_STATIC_ASSERT(SITE_ALWAYS == PROBE_ALWAYS);

struct placed_site {
	int fd;
	uint64_t file_offset;
	struct call_site site;
};

size_t sites_count(const struct tracer_function *functions, size_t n_functions)
{
	size_t count = n_functions;

	for (size_t i = 0; i < n_functions; i++)
		count += functions[i].probes->n_exits;
	return count;
}

static struct placed_site site_place(const struct tracer_function *function, uint32_t id,
				     const struct probe_site *probe)
{
	const struct probe_function *probes = function->probes;
	bool is_entry = probe == &probes->entry;
	struct call_site site = {
		.enters = is_entry ? id : CALLS_NO_FUNCTION,
		.leaves = is_entry ? CALLS_NO_FUNCTION : id,
		.stack_bytes = probe->stack_bytes,
		.condition = probe->kind == PROBE_TAIL_JUMP ? probe->condition : SITE_ALWAYS,
		.flags = (probes->is_go ? SITE_GO : 0) | (probe->is_emulated ? SITE_EMULATED : 0) |
			 (is_entry && probes->loops_to_entry ? SITE_IN_LOOP : 0),
	};

	return (struct placed_site){function->fd, probe->file_offset, site};
}

/* By file and offset, with an entry before an exit. */
static int site_compare(const void *a, const void *b)
{
	const struct placed_site *first = a, *second = b;

	if (first->fd != second->fd)
		return first->fd - second->fd;
	if (first->file_offset != second->file_offset)
		return first->file_offset < second->file_offset ? -1 : 1;
	return (first->site.enters > second->site.enters) -
	       (first->site.enters < second->site.enters);
}

/* The kernel runs the probes of one address in no set order, so an entry and exit become one. */
static bool site_absorb(struct placed_site *entry, const struct placed_site *exit)
{
	if (entry->fd != exit->fd || entry->file_offset != exit->file_offset ||
	    entry->site.leaves != CALLS_NO_FUNCTION || exit->site.leaves == CALLS_NO_FUNCTION)
		return false;
	entry->site.leaves = exit->site.leaves;
	entry->site.condition = exit->site.condition;
	entry->site.flags |= exit->site.flags;
	return true;
}

static GArray *sites_list(const struct site_request *request)
{
	GArray *all = g_array_new(false, false, sizeof(struct placed_site));

	for (size_t i = 0; i < request->n_functions; i++) {
		const struct probe_function *probes = request->functions[i].probes;

		for (size_t j = 0; j <= probes->n_exits; j++) {
			struct placed_site placed =
				site_place(&request->functions[i], request->first_id + i,
					   j ? &probes->exits[j - 1] : &probes->entry);

			g_array_append_val(all, placed);
		}
	}
	g_array_sort(all, site_compare);

	struct placed_site *sites = (struct placed_site *)all->data;
	size_t kept = 0;

	for (size_t i = 0; i < all->len; i++)
		if (!kept || !site_absorb(&sites[kept - 1], &sites[i]))
			sites[kept++] = sites[i];
	return g_array_set_size(all, kept);
}

bool sites_attach(const struct site_request *request, struct calls_bpf *bpf,
		  struct probe_links *links, GError **error)
{
	g_autoptr(GArray) all = sites_list(request);
	const struct placed_site *sites = (struct placed_site *)all->data;
	g_autofree struct probe_point *points = g_new(struct probe_point, all->len);

	for (size_t i = 0, start = 0; i < all->len; i++) {
		uint32_t index = request->first_site + i;
		int result = bpf_map_update_elem(bpf_map__fd(bpf->maps.sites), &index,
						 &sites[i].site, BPF_ANY);

		if (result) {
			g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
				    "listing the probes for the kernel: %s", g_strerror(-result));
			return false;
		}
		points[i] = (struct probe_point){sites[i].file_offset, 0, index};
		if (i + 1 < all->len && sites[i + 1].fd == sites[i].fd)
			continue;
		if (!probe_links_add(links, bpf->progs.hit_site, sites[i].fd, points + start,
				     i + 1 - start, error))
			return false;
		start = i + 1;
	}
	return true;
}

static uint64_t site_hits(uint64_t cookie, void *data)
{
	const struct calls_bpf *bpf = data;
	struct call_site site = {0};
	uint32_t index = cookie;

	bpf_map_lookup_elem(bpf_map__fd(bpf->maps.sites), &index, &site);
	return site.hits;
}

void sites_rank(struct calls_bpf *bpf, struct probe_links *links)
{
	probe_links_rank(links, bpf->progs.hit_site, site_hits, bpf);
}
