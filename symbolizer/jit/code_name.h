/*
 * What a runtime's name for a piece of code says, in the terms of a profile.
 *
 *   written                                  module     function           file, line
 *   JS:*handler /srv/app.js:12:3             app.js     *handler           /srv/app.js, 12
 *   LazyCompile:~ /srv/web/index.js:4:9      web/index.js  ~(anonymous:4:9)   /srv/web/index.js, 4
 *   JS:^statSync node:fs:1679:18             node:fs    ^statSync          node:fs, 1679
 *   Builtin:ArrayMap                         [v8]       Builtin:ArrayMap
 *   int com.x.Shop.total(java.util.List)     [java]     com.x.Shop.total(java.util.List)
 *   anything else                            [jit]      anything else
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Who wrote the name, if the caller knows. It decides the module of names that do not tell. */
enum code_runtime {
	CODE_RUNTIME_UNKNOWN,
	CODE_RUNTIME_V8,
	CODE_RUNTIME_JVM
};

/* A tier's value is its mark. */
enum code_tier {
	CODE_TIER_NONE = 0,
	CODE_TIER_INTERPRETED = '~',
	CODE_TIER_BASELINE = '^',
	CODE_TIER_MAGLEV = '+',
	CODE_TIER_OPTIMIZED = '*',
};

/* The strings are valid UTF-8. Whoever prints them escapes their control characters. */
struct code_name {
	char *function; /* with its tier's mark; never empty */
	char *module;
	char *file; /* NULL if there is none; else also the module's path */
	/* "file:line:column", or NULL. As a function's file, it keeps two of one name apart. */
	char *definition;
	uint32_t line; /* where the function starts, from 1; 0 if unknown */
	uint32_t column;
	enum code_tier tier;
	enum code_runtime runtime; /* as given, or as the name shows */
};

void code_name_parse(struct code_name *name, const char *written, enum code_runtime runtime);
/* For a JavaScript function whose parts come apart. @function and @url may be empty. */
void code_name_of_script(struct code_name *name, enum code_tier tier, const char *function,
			 const char *url, uint32_t line, uint32_t column);
void code_name_clear(struct code_name *name);
typedef struct code_name code_name;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(code_name, code_name_clear)

/* Whether @written starts with one of V8's tags, such as `JS:` or `RegExp:`. */
bool code_name_is_v8(const char *written);
/* Whether @written is one of V8's and ends in a line and column, so that no more can follow. */
bool code_name_is_complete(const char *written);
