/* Paints the model on the screen, whatever its size. Only the model's scrolling changes. */
#pragma once

#include "client/top/model.h"

void top_draw(struct top_model *model);

/* The headings, and under them the rows that fit. */
void top_draw_table(const struct top_model *model, int line, bool with_headings);
