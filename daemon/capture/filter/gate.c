#include "daemon/capture/filter/gate.h"

#include "daemon/capture/kernel/programs.h"
#include "daemon/capture/timeline/cgroups.h"

#include <errno.h>
#include <unistd.h>

struct gate {
	struct profd_bpf *bpf;
	const char *proc_root;

	GMutex lock;		    /* for all below */
	struct filter_rules *rules; /* NULL: there are none */
	uint32_t generation;
};

struct gate *gate_new(struct profd_bpf *bpf, const char *proc_root)
{
	struct gate *gate = g_new0(struct gate, 1);

	gate->bpf = bpf;
	gate->proc_root = proc_root;
	gate->generation = bpf->bss->settings.filter_generation;
	g_mutex_init(&gate->lock);
	return gate;
}

void gate_free(struct gate *gate)
{
	if (!gate)
		return;
	filter_rules_unref(gate->rules);
	g_mutex_clear(&gate->lock);
	g_free(gate);
}

void gate_set_rules(struct gate *gate, struct filter_rules *rules)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);

	g_clear_pointer(&gate->rules, filter_rules_unref);
	if (rules && filter_rules_count(rules)) {
		gate->rules = filter_rules_ref(rules);
		gate->bpf->bss->filters[++gate->generation & 1] = *filter_rules_compiled(rules);
	}
	__atomic_store_n(&gate->bpf->bss->settings.filter_generation,
			 gate->rules ? gate->generation : 0, __ATOMIC_SEQ_CST);
}

/* The threads that are left out, and the rules that they were judged by. */
struct listing {
	struct filter_rules *rules;
	GArray *threads;
};

static void listing_clear(struct listing *listing)
{
	filter_rules_unref(listing->rules);
	g_clear_pointer(&listing->threads, g_array_unref);
}

typedef struct listing listing_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(listing_t, listing_clear)

/* Of thread @tid, or else process @pid, or else all. NULL, with errno set, on failure. */
static GArray *gate_read_threads(struct gate *gate, uint32_t pid, uint32_t tid)
{
	union bpf_iter_link_info which = {.task = {.tid = tid, .pid = tid ? 0 : pid}};
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &which,
		    .link_info_len = sizeof(which));
	struct bpf_link *link = bpf_program__attach_iter(gate->bpf->progs.list_excluded, &options);
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	g_autoptr(GArray) threads = g_array_new(false, false, sizeof(struct excluded_thread));
	struct excluded_thread batch[256];
	ssize_t size = -1;

	/* The iterator pauses with EAGAIN after many tasks without output. */
	while (fd >= 0 && ((size = read(fd, batch, sizeof(batch))) > 0 ||
			   (size < 0 && (errno == EAGAIN || errno == EINTR))))
		g_array_append_vals(threads, batch, MAX(size, 0) / sizeof(*batch));

	int cause = errno;

	if (fd >= 0)
		close(fd);
	bpf_link__destroy(link);
	errno = cause;
	return size == 0 ? g_steal_pointer(&threads) : NULL;
}

static uint32_t gate_get_rules(struct gate *gate, struct filter_rules **rules)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);

	filter_rules_unref(*rules);
	*rules = gate->rules ? filter_rules_ref(gate->rules) : NULL;
	return gate->rules ? gate->generation : 0;
}

/* Leaves the rules NULL if there are none, and the threads, with errno set, if it fails. */
static void gate_list(struct gate *gate, uint32_t pid, uint32_t tid, struct listing *listing)
{
	for (uint32_t before = 0, now; (now = gate_get_rules(gate, &listing->rules)) != before;
	     before = now) {
		g_clear_pointer(&listing->threads, g_array_unref);
		if (now)
			listing->threads = gate_read_threads(gate, pid, tid);
	}
}

static struct cgroup_label *gate_read_cgroup(const struct gate *gate, uint32_t tid)
{
	g_autofree char *path = g_strdup_printf("%s/%u/cgroup", gate->proc_root, tid);
	g_autofree char *text = NULL;
	g_auto(GStrv) lines =
		g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);

	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, "0::"))
			return cgroup_label_new(*line + strlen("0::"));
	return cgroup_label_new("");
}

/* By its name and its place. Its command line is never read. */
static bool gate_picks(const struct gate *gate, const struct selection *selection,
		       const struct excluded_thread *thread, GHashTable *cgroups)
{
	struct cgroup_label *cgroup = cgroups_find(cgroups, thread->cgroup_id);
	g_autofree char *comm = g_strndup(thread->process_comm, sizeof(thread->process_comm));

	if (!cgroup) {
		cgroup = gate_read_cgroup(gate, thread->tid);
		g_hash_table_insert(cgroups, GSIZE_TO_POINTER(thread->cgroup_id), cgroup);
	}
	return selection_matches_labels(selection,
					&(struct profile_process){.pid = thread->pid,
								  .comm = comm,
								  .cgroup = cgroup->path,
								  .unit = cgroup->unit,
								  .container = cgroup->container});
}

static bool viewer_sees(const struct viewer *viewer, const struct excluded_thread *thread)
{
	return viewer->privileged || viewer->uid == thread->uid;
}

bool gate_find(struct gate *gate, const struct selection *selection, const struct viewer *viewer,
	       GError **error)
{
	bool by_number = selection->pid || selection->tid;
	g_autoptr(GHashTable) cgroups = cgroups_new();
	g_auto(listing_t) listing = {0};

	gate_list(gate, selection->pid, selection->tid, &listing);
	if (listing.rules && !listing.threads) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "cannot check the include and exclude rules: %s; try again",
			    g_strerror(errno));
		return true;
	}
	for (size_t i = 0; listing.rules && i < listing.threads->len; i++) {
		const struct excluded_thread *thread =
			&g_array_index(listing.threads, struct excluded_thread, i);

		if (!by_number &&
		    (!viewer_sees(viewer, thread) || !gate_picks(gate, selection, thread, cgroups)))
			continue;

		g_autofree char *reason = filter_rules_explain(listing.rules, thread->matched);

		if (!viewer_sees(viewer, thread))
			capture_set_denied(selection, error);
		else
			g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_EXCLUDED, "%s %u%s: %s",
				    selection->tid ? "TID" : "PID", selection->tid ?: thread->pid,
				    by_number ? "" : ", which matches", reason);
		return true;
	}
	return false;
}

void gate_describe(struct gate *gate, const struct viewer *viewer,
		   struct capture_exclusions *exclusions)
{
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
	g_auto(listing_t) listing = {0};

	if (viewer)
		gate_list(gate, 0, 0, &listing);
	else
		gate_get_rules(gate, &listing.rules);

	bool is_counted = listing.threads || !listing.rules;

	*exclusions = (struct capture_exclusions){
		.rules = g_steal_pointer(&listing.rules),
		.is_counted = is_counted,
		.samples = gate->bpf->bss->excluded_samples,
		.running_ns = gate->bpf->bss->excluded_running_ns,
	};
	for (size_t i = 0; viewer && listing.threads && i < listing.threads->len; i++) {
		const struct excluded_thread *thread =
			&g_array_index(listing.threads, struct excluded_thread, i);

		if (!viewer_sees(viewer, thread))
			continue;
		exclusions->threads++;
		exclusions->processes += g_hash_table_add(pids, GUINT_TO_POINTER(thread->pid));
	}
}
