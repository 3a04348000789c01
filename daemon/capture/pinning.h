/* The setting pin_sweep, and what is told of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_PINS 16
#define PIN_MAX_HZ 199
#define PIN_UNIT_BYTES 256
#define PINS_CEILING_PERCENT 10 /* of one CPU, for the sweeps of all pins */

struct pin {
	char unit[PIN_UNIT_BYTES]; /* as for --unit */
	unsigned int hz;
};

struct pin_status {
	struct pin pin;
	unsigned int processes;
	double achieved_hz; /* 0 while it has no process */
};

struct pins_status {
	size_t count;
	struct pin_status pins[MAX_PINS];
	uint64_t sweeps;
	uint64_t cpu_ns;
	bool at_ceiling;
};

/* Reads "UNIT HZ". */
bool pin_parse(const char *text, struct pin *pin);
