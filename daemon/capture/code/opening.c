#include "daemon/capture/code/opening.h"

#include "daemon/capture/clock.h"

#include <errno.h>

#define MAX_OPEN_FAILURES 3
#define REOPEN_NS (2 * NS_PER_S)
#define MAX_DOUBLINGS 6

struct opening {
	struct errand errand;
	struct modules *modules;
	struct mapped_file *file;
	struct found_file found;
	bool needed;
};

static void opening_run(struct job *job)
{
	struct opening *opening = (struct opening *)job;

	opening->found = file_find(opening->errand.errands->context->proc_root,
				   &opening->errand.target, &opening->file->clue);
}

static const char *opening_problem(const struct found_file *found)
{
	if (found->fd >= 0)
		return "profd has too many files open";
	if (found->cause == ENOENT)
		return "it was gone, with its process, before profd could open it";
	return found->cause == ENOEXEC ? "it is not a regular file" : g_strerror(found->cause);
}

static void opening_finish(struct job *job)
{
	struct opening *opening = (struct opening *)job;
	struct losses *losses = opening->errand.errands->context->losses;
	struct mapped_file *file = opening->file;
	struct module *module = NULL;

	if (opening->found.fd >= 0)
		module = modules_intern_file(opening->modules, &opening->found, file->clue.path,
					     &opening->errand.target, opening->needed);
	file->opening = false;
	if (module) {
		file->module = module_ref(module);
		module->n_mapped++;
	} else if (opening->needed) {
		file->failed_pid = opening->errand.target.pid;
		file->retry_ns = clock_now_ns() + (REOPEN_NS << MIN(file->failures, MAX_DOUBLINGS));
		file->problem = opening_problem(&opening->found);
		losses->count[LOSS_FILES] += file->failures++ == 0;
	}
	mapped_file_unref(file);
	errand_free(&opening->errand);
}

bool opening_settle(const struct errands *errands, struct modules *modules,
		    struct mapped_file *file, const struct target *target, bool needed)
{
	if (file->opening)
		return false;
	/* Another process that maps it may be a better way in, and later there may be more room. */
	if (file->module ||
	    ((file->failed_pid == target->pid || file->failures >= MAX_OPEN_FAILURES) &&
	     clock_now_ns() < file->retry_ns))
		return true;
	if (!errands_have_room(errands, target->uid)) {
		file->problem = "too many of this user's files were waiting to be opened";
		return true;
	}

	struct opening opening = {{{opening_run, opening_finish}, errands, *target},
				  modules,
				  mapped_file_ref(file),
				  {.fd = -1, .cause = ECANCELED, .root_fd = -1},
				  needed};

	file->opening = true;
	errand_start(g_memdup2(&opening, sizeof(opening)));
	return false;
}
