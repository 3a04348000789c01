/* For the targets whose parser makes a profile. */
#pragma once

#include "client/render/render.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/profile/fixture/fixture.h"

/* A small profile with rows in every table, and with findings. */
struct profile *sample_profile(void);

/* Checks that @profile is saved and read back unchanged, then summarises, renders or exports it. */
void profile_exercise(const struct profile *profile, unsigned int choices);

const struct render_format *choose_format(unsigned int *choices);

/* Checks that the output is UTF-8 which cannot steer a terminal. */
void check_rendering(render_function *render, const json_t *document);

/*
 * Changes one number of the sheets that are the @size bytes from @offset of @data, along with the
 * lengths around it, which blind mutation would hardly ever do. Gives the new @total, or 0.
 */
size_t sheets_mutate(uint8_t *data, size_t total, size_t max_total, size_t offset, size_t size,
		     GRand *random);
