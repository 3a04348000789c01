#include "client/query/query.h"

#include "client/cli/errors.h"
#include "client/query/fleet_documents.h"
#include "client/query/input.h"
#include "client/query/sampling.h"
#include "client/query/stall_watch.h"
#include "client/remote/private_daemon.h"
#include "client/source/network.h"
#include "client/source/next_commands.h"
#include "daemon/profile/duration.h"
#include "daemon/profile/encoding.h"
#include "daemon/profile/prune.h"
#include "daemon/summary/header.h"
#include "daemon/summary/processes.h"
#include "daemon/summary/snapshot/recollection.h"
#include "daemon/summary/timeline.h"

#define PRIVATE_DURATION_NS (10 * NS_PER_S)

/* For stacks, a private daemon only needs a sample of each running thread. */
#define GLANCE_NS (30 * NS_PER_MS)
#define GLANCE_HZ 999

struct link {
	struct remote *remote;
	struct private_daemon *private_daemon; /* NULL when the daemon is the host's */
	struct launch *launch;		       /* NULL without a command */
	bool glance;			       /* the question is about this instant */
};

static char *describe_private_daemon(const struct link *link, const struct source *source)
{
	g_autofree char *length = duration_format(source->duration_ns);

	if (source->stall_ns)
		return g_strdup_printf("no daemon is listening on %s, so a private one watches",
				       source->socket_path);
	if (link->glance)
		return g_strdup_printf("no daemon is listening on %s, so a private one takes the "
				       "stacks",
				       source->socket_path);
	if (source->command)
		return g_strdup_printf(
			"no daemon is listening on %s, so a private one samples this command",
			source->socket_path);
	return g_strdup_printf(
		"no daemon is listening on %s, so there is no past to show; a private "
		"one samples the next %s",
		source->socket_path, length);
}

static bool link_open_private(struct link *link, struct source *source, GError **error)
{
	if (!private_daemon_can_stand_in(source->socket_path, source->needs_past, error))
		return false;
	link->private_daemon = private_daemon_start(&link->remote, 1, error);
	if (!link->private_daemon)
		return false;
	if (source->stall_ns)
		return true;
	if (link->glance)
		source->frequency_hz = GLANCE_HZ;
	if (!source->duration_ns)
		source->duration_ns = link->glance ? GLANCE_NS : PRIVATE_DURATION_NS;
	source->selection.last_ns = 0;
	source->selection.recent_buckets = 0;
	return true;
}

static bool link_open(struct link *link, struct source *source, GError **error)
{
	if (!remote_try_connect(source->socket_path, &link->remote, error))
		return false;
	return link->remote ? remote_ping(link->remote, error)
			    : link_open_private(link, source, error);
}

static bool link_sample(struct link *link, struct source *source, GError **error)
{
	g_autofree char *announcement =
		link->private_daemon ? describe_private_daemon(link, source) : NULL;

	if (source->stall_ns)
		return stall_watch(link->remote, source, announcement, error);
	if (!source->command && !source->duration_ns)
		return true;
	/* A command's life is all in the period. */
	if (source->command)
		source->selection.recent_buckets = 0;
	return sample_afresh(link->remote, source, announcement, &link->launch, error);
}

/* Calls @method with @parameters and the selection. */
static json_t *ask_daemon(struct source *source, const char *method, json_t *parameters,
			  GError **error)
{
	struct link link = {.glance = g_str_equal(method, PROTOCOL_INTERFACE ".Stacks")};
	json_t *reply = NULL;

	if (link_open(&link, source, error) && link_sample(&link, source, error)) {
		json_object_set_new(parameters, "selection", selection_to_json(&source->selection));
		if (source->at_unix_ns)
			json_object_set_new(parameters, "at_unix_ns",
					    json_integer(source->at_unix_ns));
		reply = remote_call(link.remote, method, json_incref(parameters),
				    REMOTE_QUERY_TIMEOUT_MS, error);
	}
	source->asked_private_daemon = link.private_daemon != NULL;
	launch_free(link.launch);
	remote_free(link.remote);
	private_daemon_free(link.private_daemon);
	return reply;
}

static struct profile *ask_for_profile(struct source *source, GError **error)
{
	json_auto_t *parameters = json_object();
	json_auto_t *reply =
		ask_daemon(source, PROTOCOL_INTERFACE ".GetProfile", parameters, error);

	return reply ? profile_from_json(json_object_get(reply, "profile"), error) : NULL;
}

/* A file and the fleet give a profile, which is summarised here. A daemon does that itself. */
static bool is_summarised_here(const struct source *source)
{
	return source->input || source->fleet.url;
}

static struct profile *get_whole_profile(struct source *source, GError **error)
{
	if (!source->fleet.url)
		return source->input ? input_read(source, error) : ask_for_profile(source, error);

	const struct network *network = network_require(error);

	return network ? network->ask_fleet_profile(source, error) : NULL;
}

struct profile *query_unpruned(struct source *source, GError **error)
{
	struct selection *selection = &source->selection;
	char **focus = g_steal_pointer(&selection->focus),
	     **skip = g_steal_pointer(&selection->skip);
	struct profile *profile = get_whole_profile(source, error);

	selection->focus = focus;
	selection->skip = skip;
	return profile;
}

struct profile *query_pruned(struct source *source, struct profile **whole, GError **error)
{
	g_autoptr(profile_t) profile = query_unpruned(source, error);

	if (!profile || !profile_apply_pruning(&profile, &source->selection, whole, error))
		return NULL;
	return g_steal_pointer(&profile);
}

struct profile *query_profile(struct source *source, GError **error)
{
	return is_summarised_here(source) ? query_pruned(source, NULL, error)
					  : ask_for_profile(source, error);
}

/* Takes @parameters. The reply has the document under @key. */
static json_t *ask_for_document(struct source *source, const char *method, json_t *parameters,
				const char *key, GError **error)
{
	json_auto_t *reply = ask_daemon(source, method, parameters, error);
	json_t *document = json_object_get(reply, key);

	json_decref(parameters);
	if (!reply || !report_check(document, error))
		return NULL;
	next_commands_adapt(document, source);
	return json_incref(document);
}

static json_t *report_here(struct source *source, struct report_options options, GError **error)
{
	g_autoptr(profile_t) whole = NULL;
	g_autoptr(profile_t) profile = query_pruned(source, &whole, error);

	if (!profile)
		return NULL;
	options.origin = (struct report_origin){&source->selection, whole,
						source->hosts || header_is_saved_fleet(profile)};
	if (source->hosts)
		options.sections &= ~(1U << SECTION_DETAILS);

	json_t *report = report_build(profile, &options);

	if (source->hosts)
		fleet_adapt_report(report, profile, source);
	next_commands_adapt(report, source);
	return report;
}

json_t *query_report(struct source *source, const struct report_options *options, GError **error)
{
	if (is_summarised_here(source))
		return report_here(source, *options, error);
	timeline_request(&source->selection, options);
	return ask_for_document(source, PROTOCOL_INTERFACE ".Report",
				json_pack("{s:o}", "options", report_options_to_request(options)),
				"report", error);
}

static json_t *list_hosts(const struct source *source, const struct report_options *options,
			  GError **error)
{
	const struct network *network = network_require(error);
	json_t *list = network ? network->ask_fleet_hosts(source, error) : NULL;

	if (list)
		fleet_rank_hosts(list, options);
	return list;
}

json_t *query_processes(struct source *source, const struct report_options *options, GError **error)
{
	if (source->fleet.url)
		return list_hosts(source, options, error);
	if (source->input) {
		g_autoptr(profile_t) whole = NULL;
		g_autoptr(profile_t) profile = query_pruned(source, &whole, error);
		struct report_options of_file = *options;

		of_file.origin = (struct report_origin){&source->selection, whole};
		return profile ? processes_build(profile, &of_file) : NULL;
	}
	return ask_for_document(source, PROTOCOL_INTERFACE ".ListProcesses",
				json_pack("{s:o}", "options", report_options_to_request(options)),
				"list", error);
}

static json_t *stacks_in_file(struct source *source, bool abridged, GError **error)
{
	struct snapshot_options options = {
		source->selection.states, abridged, {&source->selection}};
	uint32_t n_presences = 0;

	/* The holder of a lock is seldom in the state of its waiters. */
	source->selection.states = 0;
	if (source->at_unix_ns) {
		g_autoptr(profile_t) saved = input_read(source, error);

		return saved ? recollection_build(saved, source->at_unix_ns, NULL, &options, error)
			     : NULL;
	}

	g_autoptr(profile_t) whole = NULL;
	g_autoptr(profile_t) profile = query_pruned(source, &whole, error);

	if (!profile)
		return NULL;
	options.origin.whole = whole;
	profile_presences(whole ?: profile, &n_presences);
	if (n_presences == 0) {
		g_set_error(error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH,
			    "%s has no such thread that was alive when it was saved, or is of a "
			    "period before then; use profctl report --section paths",
			    source->input);
		return NULL;
	}

	json_t *snapshot = snapshot_build(profile, &options, error);

	next_commands_adapt(snapshot, source);
	return snapshot;
}

json_t *query_stacks(struct source *source, bool abridged, GError **error)
{
	if (source->input)
		return stacks_in_file(source, abridged, error);
	return ask_for_document(source, PROTOCOL_INTERFACE ".Stacks",
				json_pack("{s:b}", "abridged", abridged), "stacks", error);
}
