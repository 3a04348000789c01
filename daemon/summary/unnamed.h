/* Finds the modules whose missing names leave a reader without an answer. */
#pragma once

#include "daemon/summary/subject.h"

/* All zeros is an empty survey. */
struct unnamed_survey {
	struct tally modules;
	struct times whole;
};

void unnamed_survey_add(struct unnamed_survey *survey, const struct view *view,
			const struct group *group);

/* The report's "unnamed_modules". Leaves @survey empty. */
json_t *unnamed_survey_finish(struct unnamed_survey *survey);
