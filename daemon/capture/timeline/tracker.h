/* Follows the processes and threads that live, or have just died, through the BPF records. */
#pragma once

#include "daemon/capture/code/spaces.h"
#include "daemon/capture/kernel/record.h"
#include "daemon/capture/timeline/timeline.h"

struct tracker;
struct profd_bpf;

struct tracker *tracker_new(struct profd_bpf *bpf, struct timeline *timeline, struct spaces *spaces,
			    const struct code_context *context);

/* Lets go of every process. The tracker must outlive what the timeline holds of them. */
void tracker_clear(struct tracker *tracker);
void tracker_free(struct tracker *tracker);

void tracker_note_cgroup(struct tracker *tracker, const struct cgroup_record *record);

/* Returns the record's thread, borrowed; NULL if that is gone. */
struct thread *tracker_note(struct tracker *tracker, const struct record *record);

/* Completes the ancestry of processes that were met before their parents. */
void tracker_link_ancestors(struct tracker *tracker);

/* Sets a process's program from its address space, once that is known. */
void tracker_note_program(struct tracker *tracker, struct process *process, const char *path);

/* Ends the threads that a sweep of all threads, begun at @since_ns, did not report. */
void tracker_end_unreported(struct tracker *tracker, uint64_t since_ns);
void tracker_maintain(struct tracker *tracker, uint64_t now_ns);

/* The living process with this PID, or NULL. */
struct process *tracker_find(const struct tracker *tracker, uint32_t pid);

/* The living thread that has this TID within a PID namespace, or NULL. */
const struct thread *tracker_find_inner(const struct tracker *tracker, uint64_t pid_ns,
					uint32_t inner_tid);
void tracker_describe_target(const struct tracker *tracker, const struct process *process,
			     uint32_t tid, struct target *target);

/* Every struct process followed, as values. */
GHashTable *tracker_processes(const struct tracker *tracker);
struct texts *tracker_texts(const struct tracker *tracker);
size_t tracker_identity_bytes(const struct tracker *tracker);
void tracker_describe(const struct tracker *tracker, struct capture_status *status);

/* Of the processes that it follows. What the timeline already has stays. */
void tracker_forget_titles(struct tracker *tracker);
