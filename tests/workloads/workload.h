/*
 * What the workloads share. Each prints "ready" as it enters the state that it exists to show, and
 * stays there until it is killed. The helpers are macros so that they add no frame to a stack.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A function that keeps its own frame and its own name: never inlined, cloned or merged. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa))
#endif

/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

#define CHECK(condition)                    \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			_exit(1);           \
		}                           \
	} while (0)

#define READY() CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6)

/* Each round depends on the last, so that the time is proportional to @rounds. */
#define BURN(rounds)                                                       \
	for (unsigned long left_ = (rounds), value_ = 1; left_; left_--) { \
		value_ *= value_;                                          \
		__asm__ volatile("" : "+r"(value_));                       \
	}

/* For centuries. If it were for ever, the compiler would drop the code that follows. */
#define SPIN() BURN(-1UL)
