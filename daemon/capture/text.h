/*
 * Counted strings, each stored once, whose total size is known. Any thread may use them.
 * GLib's interned GRefString will not do: in 2.74, releasing one races with interning it.
 */
#pragma once

#include <glib.h>

struct texts;
typedef char text_t;

struct texts *texts_new(void);
void texts_free(struct texts *texts); /* after all its texts */
size_t texts_bytes(struct texts *texts);

/* These two return a new reference, or NULL for NULL. */
text_t *text_intern(struct texts *texts, const char *string);
text_t *text_ref(text_t *text);

void text_unref(text_t *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(text_t, text_unref)

/* Makes @slot hold a reference to @text. Either may be NULL. */
void text_assign(text_t **slot, text_t *text);
