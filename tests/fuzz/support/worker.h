/* The worker's side of each call, run in this process, and the daemon's use of the reply. */
#pragma once

#include "tests/fuzz/support/fuzz.h"

enum reply_kind {
	REPLY_LAYOUT,
	REPLY_NAMES,
	REPLY_PROBES,
	REPLY_USDT,
	N_REPLY_KINDS,
};

/* NULL if @elf is no ELF file. Without @use_dwarf, libdw is not called. */
GByteArray *reply_make(enum reply_kind kind, struct cursor elf, bool use_dwarf);

/* Whether the daemon accepts @reply. If so, checks what it promises of the result. */
bool reply_use(enum reply_kind kind, struct cursor reply);
