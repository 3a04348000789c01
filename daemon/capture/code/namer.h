/* Names sites in the background, in batches, through a symbolizer of its own. */
#pragma once

#include "daemon/capture/code/context.h"
#include "daemon/capture/code/module.h"

struct namer;
struct profd_bpf;

struct namer *namer_new(const struct code_context *context, struct profd_bpf *bpf, GError **error);
void namer_interrupt(struct namer *namer);
void namer_free(struct namer *namer);

/* Has @site named within 20 seconds, unless that has been asked before. */
void namer_add(struct namer *namer, struct site *site);

/*
 * Starts on @module's sites now, and looks again for its debug file: always @for_client, or else
 * once a minute. It is done when the module has no naming jobs.
 */
void namer_expedite(struct namer *namer, struct module *module, bool for_client, uint64_t now_ns);

/* Forgives @module its failures, and has the sites that they left unnamed named. */
void namer_retry(struct namer *namer, struct module *module);

/* Closes @module's file, here and in the worker. */
void namer_release(struct namer *namer, struct module *module);

/* Has the worker soon let go of the files not used for @idle_ns, which is earlier than usual. */
void namer_shed(struct namer *namer, uint64_t idle_ns);

void namer_maintain(struct namer *namer, uint64_t now_ns);
struct symbolizer_stats namer_get_stats(const struct namer *namer);
