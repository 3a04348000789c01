#include "daemon/capture/calls/sites.h"

#include "bpf/calls_shared.h"
#include "calls.skel.h"
#include "daemon/capture/capture.h"
#include "daemon/profile/order.h"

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
		return COMPARE(first->fd, second->fd);
	if (first->file_offset != second->file_offset)
		return COMPARE(first->file_offset, second->file_offset);
	return COMPARE(first->site.enters, second->site.enters);
}

static bool site_is_at(const struct placed_site *one, const struct placed_site *other)
{
	return one->fd == other->fd && one->file_offset == other->file_offset;
}

static uint32_t family_find(uint32_t *parents, uint32_t member)
{
	while (parents[member] != member)
		member = parents[member] = parents[parents[member]];
	return member;
}

/* @sites are in order, so the exits of one address are neighbours. */
static void sites_form_families(struct placed_site *sites, size_t n_sites,
				const struct site_request *request)
{
	g_autofree uint32_t *parents = g_new(uint32_t, request->n_functions);
	uint32_t first = request->first_id;

	for (size_t i = 0; i < request->n_functions; i++)
		parents[i] = i;
	for (size_t i = 1; i < n_sites; i++) {
		if (!site_is_at(&sites[i - 1], &sites[i]) ||
		    sites[i - 1].site.leaves == CALLS_NO_FUNCTION ||
		    sites[i].site.leaves == CALLS_NO_FUNCTION)
			continue;

		uint32_t family = family_find(parents, sites[i - 1].site.leaves - first);

		parents[family_find(parents, sites[i].site.leaves - first)] = family;
	}
	for (size_t i = 0; i < n_sites; i++) {
		struct call_site *site = &sites[i].site;

		if (site->enters != CALLS_NO_FUNCTION)
			site->enters_family = first + family_find(parents, site->enters - first);
		else
			site->leaves = first + family_find(parents, site->leaves - first);
	}
}

/* The kernel runs the probes of one address in no set order, so an exit joins what is there. */
static bool site_absorb(struct placed_site *kept, const struct placed_site *exit)
{
	if (!site_is_at(kept, exit) || exit->site.leaves == CALLS_NO_FUNCTION)
		return false;
	kept->site.leaves = exit->site.leaves;
	kept->site.condition = exit->site.condition;
	kept->site.flags |= exit->site.flags;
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

	sites_form_families(sites, all->len, request);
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
