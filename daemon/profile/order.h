/* For the functions that sorting calls. */
#pragma once

/* Negative, 0 or positive, as strcmp() is, for two numbers of any one type. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
