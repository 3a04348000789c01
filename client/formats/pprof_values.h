/* A pprof sample has a value for each of the file's sample types. This decides what they mean. */
#pragma once

#include "client/formats/pprof_file.h"

struct pprof_column {
	int index;	  /* -1 when there is none */
	int64_t scale_ns; /* of one unit; 0 when it is not time */
};

struct pprof_values {
	struct pprof_column count, time;
	struct pprof_column cpu; /* the part of @time that ran, where no label gives the state */
	enum thread_state state; /* of @time, or of the rest of it, where no label gives one */
	bool cpu_only;		 /* the file says nothing of waits */
	char thread_name[160];	 /* where no label gives one; it shows what is counted */
	char *warning;		 /* what was guessed; may be NULL */
};

bool pprof_values_choose(pprof_file *file, enum weight_unit weight, bool has_states,
			 struct pprof_values *values);
