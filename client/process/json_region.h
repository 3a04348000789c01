/*
 * Quick memory for a process that reads one document, prints it and ends.
 *
 * A report is tens of thousands of small values. From malloc() they cost a third of profctl's time,
 * mostly in page faults. Here they follow each other in one huge page, and are never reused.
 */
#pragma once

/*
 * Jansson takes its next few megabytes from the region, and the rest from malloc() again. Call it
 * once, before there are threads. From then on the result of json_dumps() must not be freed.
 */
void json_region_open(void);
