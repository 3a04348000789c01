/* The loop of profctl top: keys and answers change the model, and the model is drawn. */
#pragma once

#include "client/source/source.h"

/* Runs until the user quits. Standard output is a terminal. */
bool top_session_run(struct source *source, GError **error);
