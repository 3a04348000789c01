/* The functions of edges_x86_64.S. */
#pragma once

void faults_at_entry(void); /* raises SIGILL */
void ends_in_call(void);    /* never returns */
void slow_prologue(void);
