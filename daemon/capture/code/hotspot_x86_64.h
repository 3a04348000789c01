/*
 * Without -XX:+PreserveFramePointer, HotSpot's compiled methods save rbp and often leave it as it
 * was. It then points at a sound frame further out, and following it would drop those between.
 */
#pragma once

#include "symbolizer/unwind_table.h"

/*
 * Whether compiled frames lie between @sp and the frame at @fp. @called_by_vm says that this frame
 * returns into libjvm.so.
 */
bool hotspot_hides_frames(const struct unwind_memory *memory, uint64_t sp, uint64_t fp,
			  bool called_by_vm);
