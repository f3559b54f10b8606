#pragma once

#include "base/vector.h"

// Tests define this as a header that emulates the intrinsics, to run instruction sets that the machine lacks.
#ifdef OCTAVO_EMULATED_INTRINSICS
#include OCTAVO_EMULATED_INTRINSICS
#define OCTAVO_KEEP_ORDER(sum)
#else
#include <immintrin.h>
// Without this barrier, the compiler reassociates a chain of integer additions into a tree, and runs out of
// registers.
#define OCTAVO_KEEP_ORDER(sum) asm("" : "+v"(sum))
#endif
