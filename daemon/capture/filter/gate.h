/* Gives the kernel the rules, and asks it what they leave out. Any thread may call these. */
#pragma once

#include "daemon/capture/capture.h"

struct gate;
struct profd_bpf;

struct gate *gate_new(struct profd_bpf *bpf, const char *proc_root);
void gate_free(struct gate *gate);

/* They hold for every task at once. @rules may be NULL. */
void gate_set_rules(struct gate *gate, struct filter_rules *rules);

/* See capture_find_exclusion() and capture_get_exclusions(). */
bool gate_find(struct gate *gate, const struct selection *selection, const struct viewer *viewer,
	       GError **error);
void gate_describe(struct gate *gate, const struct viewer *viewer,
		   struct capture_exclusions *exclusions);
