#pragma once

#include "base/vector.h"

// Tests name a header here that emulates the intrinsics, to run instruction sets that their machine lacks.
#ifdef OCTAVO_EMULATED_INTRINSICS
#include OCTAVO_EMULATED_INTRINSICS
#define OCTAVO_KEEP_ORDER(sum)
#else
#include <immintrin.h>
// Left alone, the compiler turns a chain of integer additions into a tree and runs out of registers.
#define OCTAVO_KEEP_ORDER(sum) asm("" : "+v"(sum))
#endif
