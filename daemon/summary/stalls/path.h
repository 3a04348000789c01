/* What a stall's call path says: which frames tell it from others, and which few name it. */
#pragma once

#include "daemon/summary/view.h"

/* The frames of a stack that are the program's doing, outermost first, each as a stack. */
struct stall_path {
	uint32_t *steps;
	uint32_t n_steps;
};

void stall_path_init(struct stall_path *path, const struct view *view, uint32_t stack);
void stall_path_clear(struct stall_path *path);
typedef struct stall_path stall_path_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stall_path_t, stall_path_clear)

/* How many steps two paths start with in common. A function is the same in all its tiers. */
uint32_t stall_path_shared(const struct view *view, const struct stall_path *a,
			   const struct stall_path *b);

/* "@call from @own", or else "@own under @outer". Each is a stack, or STACK_EMPTY for none. */
struct stall_place {
	uint32_t call;	/* what @own called in a library or runtime */
	uint32_t own;	/* the innermost function of the program itself */
	uint32_t outer; /* the next one out, unless the thread idles under it too */
};

struct stall_place stall_find_place(const struct view *view, uint32_t stack, uint32_t idle_stack);

/* Whether Node is in a JavaScript function without a name, which may be the one to blame. */
bool stall_lacks_node_names(const struct view *view, uint32_t stack);

/* The name of @stack's innermost function, without its tier. */
const char *stall_name_at(const struct view *view, uint32_t stack);

/* Names from the leaf out to where @stack leaves @idle_stack, less a runtime's plumbing. */
json_t *stall_list_telling_frames(const struct view *view, uint32_t stack, uint32_t idle_stack);
