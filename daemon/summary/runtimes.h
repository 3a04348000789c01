/* The functions by which Node, a JVM and their generated code are known in a stack. */
#pragma once

#include "daemon/summary/view.h"

/* It stands for a stretch of code made at run time, not for one function. */
static inline bool function_is_unnamed_jit(const struct view_function *function)
{
	return function->unnamed && g_str_equal(function->module, "[anon]");
}

static inline bool function_is_of_node(const struct view_function *function)
{
	return g_str_has_prefix(function->name, "node::") ||
	       g_str_equal(function->module, "node") ||
	       g_str_has_prefix(function->module, "libnode.so");
}

/* V8's builtins are linked into node, but scripts run in them, and call C++ through them. */
static inline bool function_is_v8_builtin(const struct view_function *function)
{
	return g_str_has_prefix(function->name, "Builtins_");
}

/* The entry that all of V8's interpreted functions share. */
static inline bool function_is_v8_interpreter(const struct view_function *function)
{
	return g_str_equal(function->name, "Builtins_InterpreterEntryTrampoline");
}

/* A JVM starts all its threads here, and names them itself. */
static inline bool function_starts_jvm_thread(const struct view_function *function)
{
	return g_str_equal(function->name, "thread_native_entry");
}
