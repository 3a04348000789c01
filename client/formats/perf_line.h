/*
 * One line of `perf script`. A sample starts with whichever of these -F chose, in this order:
 *
 *	COMM PID/TID [CPU] TIME: PERIOD EVENT: IP SYMBOL+OFFSET (DSO)
 *
 * With a call graph, the last three come on the lines that follow, the leaf first. A name can
 * hold anything, so fields are told apart by their form and by the width that perf pads them to.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The strings of both structures are parts of the line, which is changed. */
struct perf_heading {
	const char *comm; /* "" when it was not printed, like @event */
	const char *event;
	uint32_t pid, tid; /* 0 when unknown */
	uint64_t period;
	bool has_time, has_period;
	char *frame; /* of a sample without a call graph; may be NULL */
};

struct perf_frame {
	uint64_t ip;
	const char *symbol; /* NULL when perf had none */
	const char *dso;    /* "" when unknown */
	bool inlined;
};

void perf_parse_heading(char *line, struct perf_heading *heading);
bool perf_starts_with_address(const char *text);
void perf_parse_frame(char *text, struct perf_frame *frame);
